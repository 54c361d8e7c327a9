"""Draw the README's plot from results/."""

from pathlib import Path

from pipeline.report.charts import gains
from pipeline.report.plots import save
from pipeline.report.results import Results
from pipeline.report.verdicts import on_purity

save(gains(Results(Path("results")).on_table1(on_purity)), Path("docs/gains.svg"))

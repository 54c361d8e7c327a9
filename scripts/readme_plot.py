"""Draw the README's plot from results/."""

from pathlib import Path

from pipeline.papers.charts import gains
from pipeline.papers.results import Results
from pipeline.papers.verdicts import on_purity
from pipeline.report.plots import save

save(gains(Results(Path("results")).on_table1(on_purity)), Path("docs/gains.svg"))

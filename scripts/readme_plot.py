"""Draw the manual's plot of the gains from results/, and the README's picture from the demo set."""

from pathlib import Path

import numpy as np

from pipeline import BagOfWordsClassifier
from pipeline.datasets import Dataset
from pipeline.papers.charts import gains
from pipeline.papers.results import Results
from pipeline.papers.verdicts import on_purity
from pipeline.report.overlay import LEGEND, overlay, shown_pixels
from pipeline.report.plots import drawing, save

save(gains(Results(Path("results")).on_table1(on_purity)), Path("docs/gains.svg"))

demo = Dataset(name="demo").load()
tested = demo.parts == "test"
images = [demo.pictures[row].source for row in np.flatnonzero(~tested)]
classifier = BagOfWordsClassifier(overrides=["pyramid=none"]).fit(images, demo.labels[~tested])
row = np.flatnonzero(tested & (demo.labels[:, [1, 4, 5]] > 0).all(1))[0]  # brick, coins and grass
pixels = shown_pixels(classifier.embedder_, demo.pictures[row], 320)
with drawing(8, 2.1, ncols=4) as (figure, panels):
    panels[0].imshow(pixels)
    panels[0].set_title("a new collage")
    for axes, column in zip(panels[1:], np.flatnonzero(demo.labels[row] > 0), strict=True):
        axes.imshow(overlay(pixels, classifier.evidence(demo.pictures[row].source, column)))
        axes.set_title(demo.classes[column])
    for axes in panels:
        axes.set_axis_off()
    figure.supxlabel(LEGEND, fontsize=9)
save(figure, Path("docs/evidence.png"))

"""Scoring images with SVMs that did not train on them, and with codebooks that did not see their labels."""

from collections.abc import Sequence

from pipeline.arrays import Array
from pipeline.datasets import Split
from pipeline.run.jobs import Job
from pipeline.run.outcome import Outcome
from pipeline.run.plan import run_jobs
from pipeline.run.workspace import Workspace
from pipeline.settings import Experiment


class Validation:
    """Scores from SVMs that did not train on some of the images. `final` is the outcome of training on all.

    Parameters
    ----------
    experiment, whole : the settings, and the split that trains on every image.
    held : each fold, as a mask over the rows of `whole.train`.
    """

    final: Outcome

    def __init__(self, experiment: Experiment, whole: Split, held: list[Array]) -> None:
        self.experiment, self.whole, self.held = experiment, whole, held

    def margins(self, outer: Array, cost: int | None = None) -> Array:
        """(its images, classes), from SVMs that trained on the others, with C's of this number or their own choice."""
        raise NotImplementedError

    def inner_margins(self, outer: Array, fold: Array) -> Array:
        """(the fold's images outside `outer`, every C, classes), from SVMs that saw neither."""
        raise NotImplementedError

    def inner_folds(self, outer: Array) -> list[Array]:
        """The folds that have images outside `outer`."""
        return [fold for fold in self.held if (fold & ~outer).any() and not (fold | outer).all()]

    def jobs(self, split: Split, holdouts: list[Array]) -> list[Job]:
        """The experiment's, on this split."""
        return Job.all_for(self.experiment.recipe, self.experiment.svm, split, self.experiment.seed, holdouts)


class SharedCodebook(Validation):
    """A codebook that uses no labels serves every fold, so each image is encoded once."""

    def __init__(
        self, experiment: Experiment, whole: Split, held: list[Array], outer: list[Array], workspace: Workspace
    ) -> None:
        super().__init__(experiment, whole, held)
        masks = [*held, *outer, *(mask | fold for mask in outer for fold in self.inner_folds(mask))]
        distinct = {mask.tobytes(): mask for mask in masks}
        self.numbers = {name: number for number, name in enumerate(distinct)}
        (self.final,) = outcomes_of([self.jobs(whole, list(distinct.values()))], workspace)

    def margins(self, outer: Array, cost: int | None = None) -> Array:
        """From the holdouts of the one job."""
        cost = self.experiment.svm.C.index(self.final.cost) if cost is None else cost
        return self.final.holdout_scores(self.numbers[outer.tobytes()])[:, cost]

    def inner_margins(self, outer: Array, fold: Array) -> Array:
        """From the holdout that is both together."""
        both = outer | fold
        return self.final.holdout_scores(self.numbers[both.tobytes()])[~outer[both]]


class OwnCodebooks(Validation):
    """A codebook that uses labels is learned afresh without each fold."""

    def __init__(
        self, experiment: Experiment, whole: Split, held: list[Array], outer: list[Array], workspace: Workspace
    ) -> None:
        super().__init__(experiment, whole, held)
        masks = {mask.tobytes(): mask for mask in (*held, *outer)}
        jobs = [
            self.jobs(
                Split(whole.collection, whole.train[~mask], whole.train[mask], whole.seed),
                [fold[~mask] for fold in self.inner_folds(mask)],
            )
            for mask in masks.values()
        ]
        self.final, *outcomes = outcomes_of([self.jobs(whole, []), *jobs], workspace)
        self.outcomes = dict(zip(masks, outcomes, strict=True))

    def margins(self, outer: Array, cost: int | None = None) -> Array:
        """From that fold's own job, which chose its own C."""
        return self.outcomes[outer.tobytes()].scores

    def inner_margins(self, outer: Array, fold: Array) -> Array:
        """From a holdout of the outer fold's job."""
        number = [each.tobytes() for each in self.inner_folds(outer)].index(fold.tobytes())
        return self.outcomes[outer.tobytes()].holdout_scores(number)


def outcomes_of(jobs: Sequence[list[Job]], workspace: Workspace) -> list[Outcome]:
    """Run as one plan. Each list holds the jobs of one recipe on one split."""
    for _ in run_jobs([job for of_split in jobs for job in of_split], workspace):
        pass
    return [Outcome(of_split, workspace.cache) for of_split in jobs]

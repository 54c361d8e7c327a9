"""What an extractor gives, found by trying it."""

from pipeline.errors import InputError
from pipeline.features import Features
from pipeline.models.encoding import describe
from pipeline.run.jobs import CodebookJob
from pipeline.run.workspace import Workspace


def probe(job: CodebookJob, workspace: Workspace) -> Features:
    """The features of the first training image that has any."""
    known = job.split.identity["train"], job.description
    if known not in workspace.probes:
        for picture in job.split.pictures("train"):
            (features,) = describe([picture], {job.description: None}, workspace.store)[job.description]
            if len(features.descriptors):
                workspace.probes[known] = features
                break
        else:
            raise no_descriptors(job, "the training images give no descriptors")
    return workspace.probes[known]


def width_of(job: CodebookJob, workspace: Workspace) -> int:
    """Of its extractor's descriptors."""
    return job.channel.features.width or probe(job, workspace).descriptors.shape[1]


def no_descriptors(job: CodebookJob, what: str) -> InputError:
    """With the usual causes."""
    return InputError(
        f"{what} under {job.channel.features.kind()}, so a model could only guess. They are smaller than a patch, or "
        "flat, or too faint: enlarge them or, for files of more than 8 bits, set image.range=[BLACK,WHITE]"
    )

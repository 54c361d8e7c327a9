"""Reading every image once before the long work, so that all the bad ones are named together."""

from collections.abc import Sequence
from functools import partial

from pipeline import parallel
from pipeline.datasets import Picture, Reader
from pipeline.errors import InputError
from pipeline.run.jobs import Job, grouped, key
from pipeline.run.workspace import Workspace

KEPT_BYTES = 1_000_000_000  # small collections stay decoded, since decoding a photo costs more than encoding it


def check_images(jobs: Sequence[Job], workspace: Workspace) -> None:
    for collection, (job, *_) in grouped(jobs, lambda job: job.split.collection).items():
        done, pictures = key("checked", collection.fingerprint), collection.pictures
        if workspace.cache.has(done):
            continue
        check = partial(_fault, job.recipe.image, KEPT_BYTES // len(pictures))
        faults = [
            fault for fault in workspace.watch("check images", parallel.each(check, pictures), len(pictures)) if fault
        ]
        if faults:
            raise InputError("\n  ".join([f"{len(faults)} of {len(pictures)} images cannot be read:", *faults]))
        workspace.cache.store(done, True)


def _fault(reader: Reader, room: int, picture: Picture) -> str | None:
    try:
        decoded = picture.decoded(reader)
        picture.pixels(reader, decoded=decoded)
    except InputError as error:
        return str(error)
    if decoded.array.nbytes <= room:
        picture.kept[reader] = decoded
    return None

"""From Hydra's overrides to checked objects."""

from pipeline.settings.composer import Composer
from pipeline.settings.experiment import Experiment

__all__ = ["Composer", "Experiment"]

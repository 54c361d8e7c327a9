"""Everything that one run needs, under the names that overrides use."""

from typing import Any

from pydantic import ConfigDict, NonNegativeInt, PositiveFloat, PositiveInt

from pipeline.classify import Kernel, Svm
from pipeline.codebooks import Learner, Sampling, WafPruning
from pipeline.datasets.dataset import Dataset, Evaluate
from pipeline.encoders import Encoder, Pyramid
from pipeline.features import Extractor, Reduction
from pipeline.images import Reader
from pipeline.models import Channel, Recipe
from pipeline.scoring.precision import Rule
from pipeline.search import ShortlistSearch
from pipeline.settings.resources import Resources

CHANNEL_STAGES = tuple(name for name in Channel.model_fields if name not in ("name", "weight"))


class Experiment(Resources):
    """One run's settings, as docs/settings.md lists them.

    The stages at the top make the first channel. `colour` makes a second, and each of `channels` a further one, from
    the first with some stages replaced.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str
    preset: str
    dataset: Dataset
    seed: NonNegativeInt
    evaluate: Evaluate
    ap: Rule
    output: str | None
    save_model: bool
    time_encoding: bool

    image: Reader
    features: Extractor
    projection: Reduction
    sample: Sampling
    codebook: Learner
    pruning: WafPruning | None = None
    search: ShortlistSearch | None = None
    encoder: Encoder
    pyramid: Pyramid
    weight: PositiveFloat = 1.0

    colour: Extractor | None = None
    colour_weight: PositiveFloat = 0.5
    colour_dimensions: PositiveInt | None = None
    channels: dict[str, dict[str, Any]] = {}  # noqa: RUF012  # pydantic copies it
    mirror: bool = False
    kernel: Kernel
    svm: Svm

    @property
    def recipe(self) -> Recipe:
        """Its channels, mirroring and kernel."""
        first = Channel(weight=self.weight, **{name: getattr(self, name) for name in CHANNEL_STAGES})
        further = dict(self.channels)
        if self.colour:
            dimensions = self.colour_dimensions or self.projection.dimensions
            projection = self.projection.changed(
                dimensions=dimensions, root=self.projection.root and self.colour.counts
            )
            further = {
                "colour": {"features": self.colour, "weight": self.colour_weight, "projection": projection}
            } | further
        channels = [first.changed(**{"name": name, "weight": 1.0} | own) for name, own in further.items()]
        return Recipe(channels=(first, *channels), mirror=self.mirror, kernel=self.kernel)

    @property
    def split_seed(self) -> int:
        """`dataset.split_seed`, or else `seed`."""
        return self.seed if self.dataset.split_seed is None else self.dataset.split_seed

    @property
    def resources(self) -> Resources:
        """Its settings that never change a result."""
        return Resources(**{name: getattr(self, name) for name in Resources.model_fields})

    def resolved(self) -> dict[str, Any]:
        """Every setting but `output`, as JSON data."""
        settings = self.settings()
        order = [name for name in settings if name not in Resources.model_fields] + list(Resources.model_fields)
        return {name: settings[name] for name in order if name not in ("kind", "output")}


def settings_of(recipe: Recipe) -> dict[str, Any]:
    """The settings that give this recipe, whatever the experiment. A stage that is left out is "none"."""
    first, *further = recipe.channels
    channels = {
        channel.name: {name: value for name, value in channel if name != "name" and value != getattr(first, name)}
        | {"weight": channel.weight, "projection": channel.projection}
        for channel in further
    }
    stages = {name: getattr(first, name) for name in CHANNEL_STAGES}
    return stages | {
        "weight": first.weight,
        "colour": None,
        "channels": channels,
        "mirror": recipe.mirror,
        "kernel": recipe.kernel,
    }

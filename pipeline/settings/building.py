"""From a composed configuration, as plain data, to checked stages."""

import importlib
import inspect
from typing import Any

from pydantic import ValidationError

from pipeline.errors import InputError
from pipeline.settings.experiment import CHANNEL_STAGES, Experiment
from pipeline.settings.overrides import no_such_setting
from pipeline.stage import Stage

TARGET = "_target_"
STAGES = (*CHANNEL_STAGES, "colour", "kernel", "svm", "dataset", "engine")


def build(config: dict[str, Any]) -> Experiment:
    """Every mistake in the settings is found here, before any image is read."""
    values = {name: _stage(name, value) if name in STAGES else value for name, value in config.items()}
    values["channels"] = {
        str(name): _further_channel(f"channels.{name}.", own, config)
        for name, own in (config.get("channels") or {}).items()
        if own is not None
    }
    experiment = _construct("", Experiment, values)
    try:
        experiment.recipe  # noqa: B018  # building it checks the combinations
    except ValidationError as errors:
        raise _explained(errors, "channels.NAME.", {}, ()) from None
    return experiment


def stage_class(name: str, target: Any) -> type[Stage]:
    """The class that the setting `name` gives as its `_target_`."""
    if isinstance(target, type):
        return target
    module, _, attribute = str(target).rpartition(".")
    try:
        kind = getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{name}._target_={target} cannot be imported: {error}") from None
    if not (isinstance(kind, type) and issubclass(kind, Stage)):
        raise InputError(f"{name}._target_={target} is not a stage: subclass Encoder, Learner, Extractor or Kernel")
    return kind


def unpacked(value: Any) -> Any:
    """Stages as the dictionaries that their YAML files would give, so that overrides can reach their keys."""
    if isinstance(value, Stage):
        return {TARGET: type(value), **dict(value)}
    return {name: unpacked(item) for name, item in value.items()} if isinstance(value, dict) else value


def _further_channel(prefix: str, own: Any, first: dict[str, Any]) -> dict[str, Any]:
    """A stage with no class of its own is the first channel's, with these keys changed."""
    if not isinstance(own, dict):
        raise InputError(f"{prefix[:-1]} must hold stages, as in {prefix}features=patch_sift")
    stages = {}
    for name, value in own.items():
        if name not in (*CHANNEL_STAGES, "weight"):
            raise no_such_setting(prefix, name, (*CHANNEL_STAGES, "weight"))
        inherits = isinstance(value, dict) and value and TARGET not in value
        stages[name] = (
            value if name == "weight" else _stage(prefix + name, (first[name] or {}) | value if inherits else value)
        )
    if "features" in stages and not stages["features"].counts and "projection" not in own:
        stages["projection"] = _stage("projection", first["projection"] | {"root": False})
    return stages


def _stage(name: str, node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    settings = dict(node)
    if TARGET not in settings:
        if settings:
            raise InputError(f"{name}.{next(iter(settings))} has no effect while {name}=none")
        return None
    kind = stage_class(name, settings.pop(TARGET))
    if inspect.isabstract(kind):
        raise InputError(f"{name}: {kind.kind()} must implement {', '.join(sorted(kind.__abstractmethods__))}")
    return _construct(f"{name}.", kind, settings)


def _construct(prefix: str, kind: Any, settings: dict[str, Any]) -> Any:
    try:
        return kind(**settings)
    except ValidationError as errors:
        raise _explained(errors, prefix, settings, kind.model_fields) from None


def _explained(errors: ValidationError, prefix: str, settings: dict[str, Any], known: Any) -> InputError:
    error = errors.errors()[0]
    if not error["loc"]:
        return InputError(error["msg"].removeprefix("Value error, "))
    name = str(error["loc"][0])
    if error["type"] == "extra_forbidden":
        return no_such_setting(prefix, name, [*known, *(() if prefix else ("experiment", "without"))])
    value = f"={settings[name]}" if name in settings else ""
    return InputError(f"{prefix}{name}{value}: {error['msg'][0].lower()}{error['msg'][1:]}")

"""From Hydra's overrides to checked settings."""

import difflib
import importlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.utils import setup_globals
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException
from pydantic import ConfigDict, NonNegativeInt, ValidationError

from pipeline.datasets.dataset import Dataset, Evaluate
from pipeline.errors import InputError
from pipeline.recipe import Recipe
from pipeline.run.workspace import Resources
from pipeline.scoring.precision import Rule
from pipeline.stage import Stage

PATH_SETTINGS = ("dataset.root", "output")
FEWEST_WORDS = 16

# A preset scales the papers' settings, so an experiment states them once.
OmegaConf.register_new_resolver("words", lambda n, _root_: max(round(n * _root_.preset.words), min(n, FEWEST_WORDS)))
OmegaConf.register_new_resolver("sample", lambda n, _root_: round(n * _root_.preset.sample))
OmegaConf.register_new_resolver("step", lambda n, _root_: n * _root_.preset.step)
OmegaConf.register_new_resolver("by_dataset", lambda usual, others, _root_: others.get(_root_.dataset.name, usual))


class Experiment(Stage):
    """Everything that one run needs."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str
    preset: str
    dataset: Dataset
    recipe: Recipe
    resources: Resources
    seed: NonNegativeInt
    evaluate: Evaluate
    ap: Rule
    output: str | None
    save_model: bool
    time_encoding: bool

    def settings(self) -> dict[str, Any]:
        """Resolved, under the names that overrides use."""
        own = self.describe()
        nested = own.pop("recipe") | own.pop("resources")
        return {name: value for name, value in (own | nested).items() if name not in ("kind", "output")}


class Composer:
    """Hydra's composition without its global state, so that it also works inside another Hydra program."""

    def __init__(self, config_dir: Path | None = None) -> None:
        setup_globals()
        search_path = create_config_search_path("pkg://pipeline.conf")
        if config_dir is not None:
            if not config_dir.is_dir():
                raise InputError(f"--config-dir {config_dir} is not a folder")
            search_path.prepend("user", f"file://{config_dir.absolute()}", SearchPathQuery(provider="schema"))
        self.loader = ConfigLoaderImpl(search_path)

    def compose(self, overrides: Sequence[str], mode: RunMode = RunMode.RUN) -> DictConfig:
        with _clear_errors():
            return self.loader.load_configuration("config", [hydra_form(override) for override in overrides], mode)

    def experiment(self, overrides: Sequence[str]) -> Experiment:
        config = self.compose(overrides)
        with _clear_errors():
            self._drop_leftovers(config, overrides)
        return _build(config)

    def _drop_leftovers(self, config: DictConfig, overrides: Sequence[str]) -> None:
        """A stage chosen in place of the experiment's keeps only those of its keys that it has, and `none` no key."""
        typed = dict(override.lstrip("+").partition("=")[::2] for override in overrides)
        chosen = [name for name in Recipe.model_fields if {name, f"{name}._target_"} & typed.keys()]
        if not (stages := {name: config[name] for name in chosen if isinstance(config.get(name), DictConfig)}):
            return
        unchanged = self.compose([f"experiment={typed['experiment']}"] if "experiment" in typed else [])
        for name, stage in stages.items():
            is_none = typed.get(name) == "none" or "_target_" not in stage
            kept = {"_target_", *(() if is_none else _stage_class(name, stage._target_).model_fields)}
            with open_dict(stage):
                for key in unchanged[name] or ():
                    if key not in kept and f"{name}.{key}" not in typed:
                        stage.pop(key, None)


def hydra_form(override: str) -> str:
    """Paths are taken as typed. A stage's settings need not be in its YAML file, since its class checks them."""
    name, equals, value = override.partition("=")
    if name.lstrip("+") in PATH_SETTINGS and equals and value != "null" and not re.fullmatch(r"(['\"]).*\1", value):
        value = QuotedString(value.replace("${", r"\${"), Quote.single).with_quotes()
    adds = "." in name and name[:1].isalpha() and not name.startswith("hydra")
    return f"{'++' * adds}{name}{equals}{value}"


def swept(override: str) -> list[str]:
    """The single overrides that one of a multirun stands for."""
    name, _, value = override.partition("=")
    if name == "output" or (name == "dataset.root" and ("," not in value or Path(value).expanduser().exists())):
        return [override]
    with _clear_errors():
        parsed = OverridesParser.create().parse_override(override)
        if not parsed.is_sweep_override():
            return [override]
        if not parsed.is_discrete_sweep():
            raise InputError(f"{override} has no list of values: use a,b,c or range(start,stop)")
        return [f"{name}={choice}" for choice in parsed.sweep_string_iterator()]


def _build(config: DictConfig) -> Experiment:
    with _clear_errors():
        given: Any = {name: config[name] for name in config if name != "hydra"}
        values = {name: _instantiate(name, value) for name, value in given.items()}
    values["preset"] = values["preset"]["name"]
    groups: dict[str, type[Stage]] = {"recipe": Recipe, "resources": Resources}
    known = [name for kind in (Experiment, Recipe, Resources) for name in kind.model_fields if name not in groups]
    if unknown := [name for name in values if name not in known]:
        raise InputError(_no_such_setting("", unknown[0], known))
    for group, kind in groups.items():
        values[group] = _construct("", kind, {name: values.pop(name) for name in kind.model_fields if name in values})
    return _construct("", Experiment, values)


def _instantiate(name: str, node: Any) -> Any:
    if not isinstance(node, DictConfig):
        return node
    settings: Any = OmegaConf.to_container(node, resolve=True, throw_on_missing=True)
    if name == "preset":
        if unknown := settings.keys() - {"name", "words", "sample", "step", "splits", "subset", "train_per_class"}:
            raise InputError(f"there is no setting preset.{unknown.pop()}")
        return settings
    if "_target_" not in settings:
        if name in Recipe.model_fields and settings:
            raise InputError(f"{name}.{next(iter(settings))} has no effect while {name}=none")
        return settings or None
    return _construct(f"{name}.", _stage_class(name, settings.pop("_target_")), settings)


def _stage_class(name: str, target: Any) -> type[Stage]:
    module, _, attribute = str(target).rpartition(".")
    try:
        kind = getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{name}._target_={target} cannot be imported: {error}") from None
    if not (isinstance(kind, type) and issubclass(kind, Stage)):
        raise InputError(f"{name}._target_={target} is not a stage: subclass Encoder, Learner, Extractor or Kernel")
    return kind


def _construct(prefix: str, kind: Any, settings: dict[str, Any]) -> Any:
    try:
        return kind(**settings)
    except ValidationError as errors:
        error = errors.errors()[0]
        if not error["loc"]:
            raise InputError(error["msg"].removeprefix("Value error, ")) from None
        name = str(error["loc"][0])
        if error["type"] == "extra_forbidden":
            raise InputError(_no_such_setting(prefix, name, list(kind.model_fields))) from None
        value = f"={settings[name]}" if name in settings else ""
        raise InputError(f"{prefix}{name}{value}: {error['msg'][0].lower()}{error['msg'][1:]}") from None


def _no_such_setting(prefix: str, name: str, known: list[str]) -> str:
    close = difflib.get_close_matches(name, known, 1)
    hint = f"did you mean {prefix}{close[0]}?" if close else f"here there are: {', '.join(known) or 'none'}"
    return f"there is no setting {prefix}{name}; {hint}"


@contextmanager
def _clear_errors() -> Iterator[None]:
    try:
        yield
    except OverrideParseException as error:
        raise InputError(
            f"cannot read {error.override!r}: write NAME=VALUE, quoting odd characters as \"NAME='a,b (c)'\""
        ) from None
    except MissingConfigException as error:
        raise InputError(
            f"there is no {error.missing_cfg_file}; choose from: {', '.join(error.options or [])}"
        ) from None
    except (HydraException, OmegaConfBaseException) as error:
        message = str(error).strip().splitlines()[0]
        if message.startswith("Ambiguous value"):
            message += ": use `bovw run -m` to sweep, or [a,b] for a list"
        elif unknown := re.match(r"Could not override '(\w+)'", message):
            known = [*Recipe.model_fields, *Resources.model_fields, *Experiment.model_fields, "experiment"]
            message = _no_such_setting("", unknown[1], known)
        raise InputError(message) from None

"""Composing a run's configuration. Each layer overrules those before it:

1. the groups' files and the experiment, which Hydra merges;
2. the data set's exceptions to that experiment;
3. `without`;
4. stages that are given as objects;
5. what is typed.
"""

import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from pipeline.errors import InputError
from pipeline.settings.building import STAGES, TARGET, build, stage_class, unpacked
from pipeline.settings.experiment import CHANNEL_STAGES, Experiment
from pipeline.settings.overrides import clear_errors, name_of, no_such_setting, parsed

_PACKAGE = Path(__file__).parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf/config.yaml").exists() else _PACKAGE.parent / "conf"  # wheel, or checkout
PRESET_KEYS = ("name", "words", "sample", "step", "splits", "subset", "train_per_class")
FEWEST_WORDS = 16

Config = dict[str, Any]
_ours: dict[
    Path, dict[tuple[str, ...], Config]
] = {}  # composing takes a tenth of a second, and our files do not change


class Composer:
    """Hydra's composition without its global state, so that it also works inside another Hydra program.

    Parameters
    ----------
    config_dir : a folder with further options for the groups.
    """

    def __init__(self, config_dir: Path | None = None) -> None:
        search_path = create_config_search_path(f"file://{CONF}")
        if config_dir is not None:
            if not config_dir.is_dir():
                raise InputError(f"--config-dir {config_dir} is not a folder")
            search_path.prepend("user", f"file://{config_dir.absolute()}", SearchPathQuery(provider="schema"))
        self.config_dir, self.loader = config_dir, ConfigLoaderImpl(search_path)
        self._composed: dict[tuple[str, ...], Config] = {} if config_dir else _ours.setdefault(CONF, {})

    def compose(self, overrides: Sequence[str], mode: RunMode = RunMode.RUN) -> DictConfig:
        """By Hydra alone, for choices of groups and for its own settings."""
        with clear_errors():
            return self.loader.load_configuration("config", list(overrides), mode)

    def master(self, overrides: Sequence[str]) -> DictConfig:
        """Hydra's own configuration of a multirun: its launcher, and what a sweep's file varies."""
        return self.compose(overrides, RunMode.MULTIRUN)

    def experiment(self, overrides: Sequence[str], objects: Mapping[str, Any] | None = None) -> Experiment:
        """The checked settings. `objects` gives settings by name as Python values, stages included."""
        values = [(name_of(override), parsed(override)) for override in overrides]
        is_choice = [self._is_group(name) and not isinstance(value, dict) for name, value in values]
        choices = tuple(override for override, choice in zip(overrides, is_choice, strict=True) if choice)
        typed = [pair for pair, choice in zip(values, is_choice, strict=True) if not choice]
        chosen = {name: value for name, value in values if self._is_group(name) and not isinstance(value, dict)}
        chosen |= {name.removesuffix(f".{TARGET}"): None for name, _ in typed if name.endswith(f".{TARGET}")}

        config = self._layered(choices, chosen)
        for name, value in typed:
            if name.endswith(f".{TARGET}"):
                self._set(config, name, value)
        for name in chosen.keys() & set(STAGES) - {"dataset", "engine"}:
            config[name] = self._as_chosen(name, chosen[name], config.get(name))
        for name, value in (objects or {}).items():
            if name not in chosen:
                self._set(config, name, unpacked(value))
        for name, value in typed:
            self._set(config, name, value)
        features, named = (
            config["features"],
            {name.partition(".")[0] for name in (*chosen, *dict(typed), *(objects or ()))},
        )
        if "colour" not in named and not getattr(stage_class("features", features.get(TARGET)), "takes_pixels", True):
            config["colour"] = None  # a user's own descriptors are not mixed with the experiment's colours unasked
        for own in (config.get("channels") or {}).values():
            for name in own if isinstance(own, dict) else ():
                own[name] = self._named_option(name, own[name])
        _require_used(config, {name for name, _ in typed})
        return build(_resolved(config))

    def _layered(self, choices: tuple[str, ...], chosen: Mapping[str, Any]) -> Config:
        """The layers up to `without`."""
        if choices not in self._composed:
            composed: Any = OmegaConf.to_container(self.compose(choices))
            self._composed[choices] = {name: value for name, value in composed.items() if name != "hydra"}
        config = deepcopy(self._composed[choices])
        exceptions = config["dataset"].pop("exceptions", {})
        config = _merged(exceptions.get("defaults", {}), config)
        for overlay in (exceptions.get(config["name"], {}), config.pop("without", {})):
            for name, value in overlay.items():
                if value is not None and not (isinstance(value, dict) and TARGET in value):
                    config = _merged(config, {name: value})
                elif name not in chosen:  # another stage altogether, which gives way to one that is typed
                    config[name] = value
        return config

    def _as_chosen(self, group: str, option: str | None, stage: Config | None) -> Config | None:
        """A stage chosen in place of the experiment's keeps only those of its keys that it has, and `none` no key."""
        own = self._option(group, option) if option else {}
        if option == "none" or not stage or TARGET not in stage:
            return own
        fields = stage_class(group, stage[TARGET]).model_fields
        return {key: value for key, value in stage.items() if key in fields or key in own or key == TARGET}

    def _set(self, config: Config, name: str, value: Any) -> None:
        *path, last = name.split(".")
        node = config
        for depth, key in enumerate(path):
            if not depth and key not in config:
                raise no_such_setting("", key, config)
            inner = self._named_option(key, node.get(key)) if path[0] == "channels" else node.get(key)
            if not isinstance(inner, dict | None):
                raise InputError(f"there is no setting {name}: {'.'.join(path[: depth + 1])} has no keys")
            node[key] = node = inner or {}
        adjusts = (
            isinstance(value, dict) and TARGET not in value and last != "channels" and isinstance(node.get(last), dict)
        )
        node[last] = node[last] | value if adjusts else value

    def _named_option(self, group: str, value: Any) -> Any:
        """Within a further channel, a stage's name stands for its file."""
        return self._option(group, value) if group in CHANNEL_STAGES and isinstance(value, str) else value

    def _option(self, group: str, option: str) -> Config:
        """What one option's own file says."""
        for source in self.loader.get_sources():
            if source.is_config(path := f"{group}/{option}.yaml"):
                with clear_errors():
                    content: Any = OmegaConf.to_container(source.load_config(path).config)
                return {key: value for key, value in content.items() if key not in ("defaults", group)}
        raise InputError(
            f"there is no {group}/{option}; choose from: {', '.join(self.loader.get_group_options(group))}"
        )

    def _is_group(self, name: str) -> bool:
        folders = [folder for folder in (CONF, self.config_dir) if folder]
        return name.startswith("hydra") or any((folder / name.partition("@")[0]).is_dir() for folder in folders)


def _merged(lower: Config, upper: Config) -> Config:
    both = {
        name for name in lower.keys() & upper.keys() if isinstance(lower[name], dict) and isinstance(upper[name], dict)
    }
    return lower | upper | {name: _merged(lower[name], upper[name]) for name in both}


def _require_used(config: Config, typed: set[str]) -> None:
    if unknown := config["preset"].keys() - set(PRESET_KEYS):
        raise no_such_setting("preset.", unknown.pop(), PRESET_KEYS)
    if not config.get("colour") and (unused := typed & {"colour_weight", "colour_dimensions"}):
        raise InputError(f"{unused.pop()} has no effect while colour=none")
    for key in ("splits", "subset", "train_per_class"):
        if f"preset.{key}" in typed and f"preset.{key}" not in str(config["dataset"]):
            raise InputError(f"preset.{key} has no effect on this data set: set dataset.{key}")


def _resolved(config: Config) -> Config:
    """With the preset's scales applied, and then OmegaConf's interpolations."""
    preset = config["preset"]
    for key in ("words", "sample", "step"):
        if not isinstance(preset.get(key), int | float) or preset[key] <= 0:
            raise InputError(f"preset.{key}={preset.get(key)}: input should be a number greater than 0")
    with clear_errors():
        scaled = _mapped(config, lambda value: _scaled(value, preset))
        # OmegaConf holds only plain data, so objects wait outside, and only interpolations are asked of it.
        plain = OmegaConf.create(_mapped(scaled, lambda value: value if _is_plain(value) else None))
        return _interpolated(scaled, plain) | {"preset": preset["name"]}


def _scaled(value: Any, preset: Config) -> Any:
    """`${words:N}`, `${sample:N}` and `${step:N}` are N as the preset scales it. No global resolver is needed."""
    if not (found := isinstance(value, str) and re.fullmatch(r"\$\{(words|sample|step):\s*(\d+)\}", value)):
        return value
    kind, number = found[1], int(found[2])
    return max(round(number * preset[kind]), min(number, FEWEST_WORDS) if kind == "words" else 1)


def _mapped(value: Any, function: Any) -> Any:
    return {k: _mapped(item, function) for k, item in value.items()} if isinstance(value, dict) else function(value)


def _is_plain(value: Any) -> bool:
    return all(map(_is_plain, value)) if isinstance(value, list) else type(value) in (str, int, float, bool)


def _interpolated(config: Config, plain: Any) -> Config:
    resolved = {}
    for name, value in config.items():
        if isinstance(value, dict):
            value = _interpolated(value, plain[name])
        elif _is_plain(value) and ("${" in str(value) or value == "???"):
            value = (
                OmegaConf.to_container(plain[name], resolve=True) if OmegaConf.is_config(plain[name]) else plain[name]
            )
        resolved[name] = value
    return resolved

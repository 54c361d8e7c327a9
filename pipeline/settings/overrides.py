"""Reading overrides in Hydra's grammar, and saying what is wrong with one."""

import difflib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from pipeline.errors import InputError

_OF_SOURCES = ("root", "images", "test_folder", "separator", "path_column", "label_column", "group_column")
TEXT_SETTINGS = ("output", "features.folder", "features.model", *(f"dataset.{name}" for name in _OF_SOURCES))


def name_of(override: str) -> str:
    """The setting that it names."""
    return override.partition("=")[0].lstrip("+~")


def parsed(override: str) -> Any:
    """The value of an override. Paths and the like are taken as typed, unless they are quoted."""
    with clear_errors():
        (found,) = OverridesParser.create().parse_overrides([_quoted(override)])
    if found.is_sweep_override():
        raise InputError(f"{override} has several values: use `bovw run -m` to sweep, or [a,b] for a list")
    return None if found.is_delete() else found.value()


def swept(override: str) -> list[str]:
    """The single overrides that one of a multirun stands for."""
    name, _, value = override.partition("=")
    is_one_text = name == "output" or "," not in value.strip(",") or Path(value[:255]).expanduser().exists()
    if name in TEXT_SETTINGS and is_one_text:
        return [override]
    with clear_errors():
        (found,) = OverridesParser.create().parse_overrides([override])
        if not found.is_sweep_override():
            return [override]
        if not found.is_discrete_sweep():
            raise InputError(f"{override} has no list of values: use a,b,c or range(start,stop)")
        return [f"{name}={choice}" for choice in found.sweep_string_iterator()]


def refuse_unused(overrides: Iterable[str], unused: Iterable[str], by: str) -> None:
    """Refuse an override of one of these settings, or of a key within one."""
    for override in overrides:
        if any(re.match(rf"{re.escape(setting)}($|[./@])", name_of(override)) for setting in unused):
            raise InputError(f"{override} has no effect on {by}")


def no_such_setting(prefix: str, name: str, known: Iterable[str]) -> InputError:
    """With the nearest setting that there is."""
    known = list(known)
    close = difflib.get_close_matches(name, known, 1)
    hint = f"did you mean {prefix}{close[0]}?" if close else f"here there are: {', '.join(known) or 'none'}"
    return InputError(f"there is no setting {prefix}{name}; {hint}")


@contextmanager
def clear_errors() -> Iterator[None]:
    """Turn Hydra's and OmegaConf's errors into one line."""
    try:
        yield
    except OverrideParseException as error:
        raise InputError(
            f"cannot read {error.override!r}: write NAME=VALUE, quoting odd characters as \"NAME='a,b (c)'\""
        ) from None
    except MissingConfigException as error:
        options = ", ".join(error.options or [])
        raise InputError(f"there is no {error.missing_cfg_file}; choose from: {options}") from None
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        raise InputError(
            " ".join(str(error).split()) if isinstance(error, YAMLError) else str(error).strip().splitlines()[0]
        ) from None


def _quoted(override: str) -> str:
    name, equals, value = override.partition("=")
    if name.lstrip("+") in TEXT_SETTINGS and equals and value != "null" and not re.fullmatch(r"(['\"]).*\1", value):
        value = QuotedString(value.replace("${", r"\${"), Quote.single).with_quotes()
    return f"{name}{equals}{value}"

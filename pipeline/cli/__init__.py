"""The `bovw` command. Only the module of the subcommand that is asked for is imported, so start-up stays short."""

import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence

from pipeline.cli.arguments import parse
from pipeline.errors import InputError, one_line
from pipeline.process import tune_process


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status. A user's mistake gives one line, and no traceback."""
    log = logging.getLogger("pipeline")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):  # any path or label can be printed, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        options = parse(arguments)
        tune_process()
        for module in getattr(options, "plugin", []):
            _import_plugin(module)
        getattr(importlib.import_module(f"pipeline.cli.{options.module}"), options.command)(options)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `bovw predict ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError, MemoryError) as error:
        print(f"bovw: error: {error if isinstance(error, InputError) else one_line(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("bovw: interrupted; the same command will resume", file=sys.stderr)
        return 130
    return 0


def _import_plugin(module: str) -> None:
    try:
        importlib.import_module(module)
    except ImportError as error:
        raise InputError(f"--plugin {module}: {error}") from None

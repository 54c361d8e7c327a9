"""`bovw report` and `compare`."""

import logging
from argparse import Namespace

from pipeline.papers.report import write_report
from pipeline.report.comparison import Comparison
from pipeline.report.grid import show
from pipeline.report.methods import methods_in

log = logging.getLogger(__name__)


def report(options: Namespace) -> None:
    """One page of all that a folder holds."""
    output = options.output or options.folder / "report.html"
    write_report(options.folder, output)
    print(output)


def compare(options: Namespace) -> None:
    """Each method beside the baseline."""
    comparison = Comparison(methods_in(options.folders), options.baseline)
    comparison.write(options.output)
    show([comparison.grid()])
    log.info("Written to %s", options.output)

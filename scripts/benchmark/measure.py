"""Timing both sides of a comparison."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Work = Callable[[], Any]


def timed(work: Work, budget: float = 0.5) -> tuple[float, Any]:
    """The best time among as many calls as the budget allows, and the result."""
    best, spent = float("inf"), 0.0
    while True:
        start = time.perf_counter()
        result = work()
        best, spent = min(best, elapsed := time.perf_counter() - start), spent + elapsed
        if spent >= budget:
            return best, result


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


@dataclass
class Table:
    caption: str
    header: list[str]
    rows: list[list[str]] = field(default_factory=list)

    def add(self, *cells: str) -> None:
        print(" | ".join(cells), file=sys.stderr, flush=True)
        self.rows.append(list(cells))


class Comparisons(Table):
    def __init__(self, caption: str) -> None:
        super().__init__(caption, ["what", "ours", "others", "ratio", "agreement"])

    def compare(
        self,
        name: str,
        ours: tuple[float, Any],
        peers: dict[str, tuple[float, Any]],
        check: Callable[[Any, Any], tuple[bool, str]],
    ) -> None:
        """The ratio is against the fastest peer. `check` says whether two results agree, and how well."""
        fastest = min(peers, key=lambda peer: peers[peer][0])
        ratio = peers[fastest][0] / ours[0]
        checks = {peer: check(ours[1], result) for peer, (_, result) in peers.items()}
        faults = [f"DISAGREES with {peer}: {text}" for peer, (agrees, text) in checks.items() if not agrees]
        others = ", ".join(f"{peer} {duration(seconds)}" for peer, (seconds, _) in peers.items())
        self.add(name, duration(ours[0]), others, f"{ratio:.2f}x", "; ".join(faults) or checks[fastest][1])

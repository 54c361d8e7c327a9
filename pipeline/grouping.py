"""Sorting things by a key, which is how work is shared."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def grouped(items: Iterable[Item], by: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """The items that share each key, in the order of first appearance."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(by(item), []).append(item)
    return groups


def distinct(items: Iterable[Item], by: Callable[[Item], Hashable]) -> list[Item]:
    """The first item with each key."""
    return [group[0] for group in grouped(items, by).values()]

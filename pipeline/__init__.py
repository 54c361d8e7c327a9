"""Bag-of-visual-words image classification."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.estimators import BagOfWordsClassifier, BagOfWordsTransformer

__all__ = ["BagOfWordsClassifier", "BagOfWordsTransformer"]


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `bovw --help` loads neither numba nor scikit-learn."""
    if name in __all__:
        return getattr(import_module("pipeline.estimators"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

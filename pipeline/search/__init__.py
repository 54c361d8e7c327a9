"""Nearest words: the hot loop that codebooks and encoders share."""

from pipeline.search.index import Index, Neighbours, Route, nearest_words
from pipeline.search.shortlist import Shortlist, ShortlistSearch

__all__ = ["Index", "Neighbours", "Route", "Shortlist", "ShortlistSearch", "nearest_words"]

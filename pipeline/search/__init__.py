"""Nearest words: the hot loop that codebooks and encoders share."""

from pipeline.search.index import Index, Neighbours, TiledDescriptors, nearest_words
from pipeline.search.shortlist import Shortlist, ShortlistSearch

__all__ = ["Index", "Neighbours", "Shortlist", "ShortlistSearch", "TiledDescriptors", "nearest_words"]

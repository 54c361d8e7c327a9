"""Doing the work: the plan, the cache and the engines."""

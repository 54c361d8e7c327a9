"""The two papers: their tables, their published figures, and a verdict on each of their claims."""

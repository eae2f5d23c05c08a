"""Checks of a model's words. Each takes a draft, and yields the text that passes and perhaps an `Answer` to end on."""

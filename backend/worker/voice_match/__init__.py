"""Cloning from ungated models: a Kokoro voice fitted to a recording, then a filter learned from it."""

"""Profiles, page files, examples and bundled voices."""

from pathlib import Path

ASSETS = Path(__file__).parent

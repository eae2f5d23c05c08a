"""Programs that some tests need, and that a developer's machine may lack."""

import os
import shutil

import pytest


def missing(name):
    """Skips the test, but fails it in CI, where a skip would hide that nothing was checked."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name} on the PATH")


def chromium(light=False):
    """`light` prefers the headless shell, which starts sooner but lacks settings such as the blocking of cookies."""
    names = ["chromium-headless-shell"] * light + ["chromium", "chromium-browser", "google-chrome"]
    found = filter(None, map(shutil.which, names))
    return next(found, None) or missing("Chromium or Chrome")

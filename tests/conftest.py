import os
import subprocess
import sys

import pytest

from harness.servers import ROOT, free_port, running_app

pytest_plugins = ["tests.browser.chromium"]


# Each of these runs on one worker, because it shares costly fixtures. The longest are handed out first.
SHARED = ("cpu_app", "vllm", "install", "llama")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Groups the tests for xdist: by the server that they share, or else by their file."""

    def group(item):
        return next((name for name in SHARED if name in item.fixturenames or item.get_closest_marker(name)), None)

    for item in items:
        item.add_marker(pytest.mark.xdist_group(group(item) or item.path.stem))
    items.sort(key=lambda item: (*SHARED, None).index(group(item)))


@pytest.fixture(scope="session")
def cpu_app(tmp_path_factory):
    """The cpu profile with its real models, started once for the whole run.

    It is downloaded first and then served with every way out leading nowhere, as at a venue with no network.
    """
    folder = tmp_path_factory.mktemp("cpu")
    download = [sys.executable, ROOT / "app.py", "download", "--profile", "cpu", "--data-dir", folder]
    if not os.environ.get("CPU_PROFILE_IS_DOWNLOADED"):  # by an earlier suite
        subprocess.run(download, check=True)
    nowhere = f"http://127.0.0.1:{free_port()}"
    ways_out = "HF_ENDPOINT PIP_INDEX_URL npm_config_registry HTTP_PROXY HTTPS_PROXY http_proxy https_proxy".split()
    with running_app("cpu", folder, env=dict.fromkeys(ways_out, nowhere)) as app:
        yield app


@pytest.fixture
def client(cpu_app):
    cpu_app.wait_until_ready()
    return cpu_app.client()

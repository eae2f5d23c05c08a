import gc
import os
import re
import ssl
from functools import cache

import pytest

from harness.servers import cpu_engines, free_port, running_app, write_profile

pytest_plugins = ["tests.browser.chromium"]

# Tests run side by side, and an OpenMP thread that spins while it waits takes its core from the one that it waits for.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# Each of the tests' many clients would load every certificate again.
ssl.create_default_context = cache(ssl.create_default_context)


# Each of these runs on one worker, because it shares costly fixtures. The longest are handed out first.
SHARED = ("cpu_app", "vllm", "install", "llama")
SLOWER = ("page", "owner", "smoke", "slow", "vllm", "large", "llama", "clients", "install")


def pytest_ignore_collect(collection_path, config):
    """Spares each worker of a quick run the files that are slower as a whole, some of which import torch."""
    if config.option.markexpr == "quick" and collection_path.suffix == ".py":
        return (
            bool(re.search(rf"(?m)^pytestmark = .*mark\.({'|'.join(SLOWER)})\b", collection_path.read_text())) or None
        )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks the quick tests, and groups all for xdist: by the server that they share, or else by their file."""

    def group(item):
        return next((name for name in SHARED if name in item.fixturenames or item.get_closest_marker(name)), None)

    for item in items:
        if not any(map(item.get_closest_marker, SLOWER)):
            item.add_marker(pytest.mark.quick)
        item.add_marker(pytest.mark.xdist_group(group(item) or item.path.stem))
    items.sort(key=lambda item: (*SHARED, None).index(group(item)))


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk every imported module


def pytest_sessionfinish():
    gc.unfreeze()


@pytest.fixture(scope="session")
def cpu_app(tmp_path_factory, pytestconfig):
    """The cpu profile with its real models, started once for the whole run. A quick run neither sees nor clones.

    CI runs `download` first, and then every way out leads nowhere, as at a venue with no network.
    """
    ways_out = "HF_ENDPOINT PIP_INDEX_URL npm_config_registry HTTP_PROXY HTTPS_PROXY http_proxy https_proxy".split()
    offline = dict.fromkeys(ways_out, f"http://127.0.0.1:{free_port()}")
    variables = offline if os.environ.get("CPU_PROFILE_IS_DOWNLOADED") else {}
    folder, is_quick = tmp_path_factory.mktemp("cpu"), pytestconfig.option.markexpr == "quick"
    profile = write_profile(folder, **cpu_engines("whisper", "smollm", "piper")) if is_quick else "cpu"
    with running_app(profile, folder, env=variables) as app:
        yield app


@pytest.fixture
def client(cpu_app):
    cpu_app.wait_until_ready()
    return cpu_app.client()

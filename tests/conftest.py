import pytest

from tests.servers import running_app


@pytest.fixture(scope="session")
def cpu_app(tmp_path_factory):
    """The cpu profile with its real models, started once for the whole run."""
    with running_app("cpu", tmp_path_factory.mktemp("cpu")) as app:
        yield app


@pytest.fixture
def client(cpu_app):
    cpu_app.wait_until_ready()
    return cpu_app.client()

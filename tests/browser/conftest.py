from types import SimpleNamespace

import pytest

from backend.voices.catalogue import bundled_voices
from harness.servers import wait_until
from tests.browser.cable import Cable
from tests.fakes import app_with, fake_cloner, fake_listener, fake_responder, fake_speaker

ADA = bundled_voices()["ada"].reference


def stand_ins():
    responders = {"chat": fake_responder(family="vision"), "blind": fake_responder("I only read.")}
    return {"ears": fake_listener(ADA.text), **responders, "voice": fake_speaker(), "clone": fake_cloner()}


@pytest.fixture(scope="session")
def shared_app(tmp_path_factory):
    engines, limits = stand_ins(), {"restart_wait_seconds": 1, "max_clip_seconds": 20}
    with app_with(tmp_path_factory.mktemp("page"), engines, page=True, **limits) as app:
        yield SimpleNamespace(**vars(app), **engines)


@pytest.fixture
def app(shared_app):
    """The page on stand-in engines, which are as new."""
    wait_until(lambda: all(engine.status.state == "ready" for engine in shared_app.fleet.engines.values()))
    wait_until(lambda: shared_app.booth.scheduler.occupancy() == (0, 0))  # a reply outlives its page, and so its test
    for name, new in stand_ins().items():
        vars(getattr(shared_app, name)).update(script=new.script, refuse=new.refuse, requests=[])
    return shared_app


@pytest.fixture
def cable(app):
    with Cable(app.url) as cable:
        yield cable

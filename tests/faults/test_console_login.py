"""A browser signs in to the console and out of it. A program sends the key."""

import time

import httpx
import pytest

from harness.servers import wait_until
from tests.fakes import app_with, fake_responder

BROWSERS = [
    {"Accept": "text/html", "User-Agent": "Mozilla/5.0"},  # over plain HTTP
    {"Referer": "http://booth.local/"},
    {"Sec-Fetch-Site": "same-origin"},
]


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    keys = {"operator_key": "bäckstage", "api_key": "visitors", "console_idle_seconds": 2}
    with app_with(tmp_path_factory.mktemp("login"), {"chat": fake_responder()}, page=True, **keys) as app:
        yield app


@pytest.fixture
def http(app):
    with httpx.Client(base_url=f"{app.url}/console/") as http:
        yield http


def sign_in(http):
    return {"X-Console-Login": http.post("login", json={"key": "bäckstage"}).json()["token"]}


def test_a_program_sends_the_key_in_any_of_three_ways(http):
    assert http.get("log.csv", auth=("any", "bäckstage")).status_code == 200
    for header in ({b"Authorization": "Bearer bäckstage".encode()}, {b"X-API-Key": "bäckstage".encode()}):
        assert http.get("log.csv", headers=header).status_code == 200
    assert http.get("log.csv").headers["www-authenticate"].startswith("Basic")


@pytest.mark.parametrize("headers", BROWSERS)
def test_a_browser_is_neither_asked_for_a_basic_password_nor_let_in_by_one(http, headers):
    for path in ("", "log.csv", "config"):
        refusal = http.get(path, headers=headers, auth=("any", "bäckstage"))
        assert (refusal.status_code, refusal.headers.get("www-authenticate")) == (401, None)


def test_only_the_operators_key_signs_in(http):
    assert {http.post("login", json={"key": key}).status_code for key in ("", "visitors", "backstage")} == {401}


def test_another_tab_has_the_cookie_but_gets_no_data_and_signing_out_ends_both(http):
    login = sign_in(http)
    assert [http.get("log.csv", headers=each).status_code for each in (login, {})] == [200, 401]
    assert http.post("gradio_api/run/predict", json={}).status_code == 401
    assert http.get("log.csv", headers={"X-Console-Login": http.cookies["omnibooth-console"]}).status_code == 401
    assert http.get("config").status_code == 200
    http.delete("login", headers=login)
    assert {http.get(path, headers=login).status_code for path in ("config", "log.csv")} == {401}


def test_a_login_lasts_while_the_console_is_touched_and_polling_does_not_keep_it(http):
    login = sign_in(http)
    for _ in range(10):
        assert http.get("log.csv", headers=login | {"X-Console-Touched": "1"}).status_code == 200
        time.sleep(0.3)
    wait_until(lambda: http.get("log.csv", headers=login).status_code == 401)

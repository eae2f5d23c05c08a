"""Two booths on one data folder and shared engines, behind a real nginx with the configuration in deploy/."""

import json
import secrets
import shutil
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import pytest

from backend.media.audio import resample
from backend.media.output import to_pcm
from backend.voices.catalogue import bundled_voices
from harness.asking import answer, enrol, transcribe
from harness.hall import levelled
from harness.page_client import page_event, page_turn
from harness.realtime_client import open_line
from harness.samples import silence, speech, wav_bytes
from harness.servers import ROOT, App, free_port, running_app, wait_until, write_profile
from tests.fakes import fake_cloner, fake_listener, fake_responder

pytestmark = [pytest.mark.owner, pytest.mark.xdist_group("two booths")]

OPERATOR = {"Authorization": "Bearer backstage"}
ASKED, REPLY = "Why is the sky blue?", "Air scatters blue light."
CHAT = {"messages": [{"role": "user", "content": ASKED}]}


def start_nginx(running, booths):
    folder, ports = Path(running.enter_context(tempfile.TemporaryDirectory())), (free_port(), free_port())
    folder.chmod(0o755)  # its workers drop root
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=booth"]
    subprocess.run([*request, "-out", folder / "tls.crt", "-keyout", folder / "tls.key"], check=True)
    site = (ROOT / "deploy" / "nginx.conf").read_text().replace("/etc/nginx/tls", str(folder))
    site = site.replace("listen 8080", f"listen 127.0.0.1:{ports[0]}").replace(
        "listen 8443", f"listen 127.0.0.1:{ports[1]}"
    )
    for at, booth in enumerate(booths):
        site = site.replace(f"booth-{at}:7860", booth.url.removeprefix("http://"))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = "".join(f"{kind}_temp_path {folder / kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(f"daemon off; pid {folder}/pid; events {{}} http {{ {temporary}\n{site} }}")
    program = shutil.which("nginx") or "/usr/sbin/nginx"
    process = running.enter_context(subprocess.Popen([program, "-e", "stderr", "-c", folder / "nginx.conf"]))
    running.callback(process.terminate)
    wait_until((front := App(f"http://127.0.0.1:{ports[0]}", process, folder)).health)
    return front, f"https://127.0.0.1:{ports[1]}"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two booths")
    engines = {"ears": fake_listener(ASKED), "chat": fake_responder(REPLY), "voice": fake_cloner()}
    (showcase := folder / "show.toml").write_text("keep_log = true")
    flags = ["--showcase", showcase, "--operator-key", "backstage", "--public", "--consent", "attested"]
    with ExitStack() as running:
        for engine in engines.values():
            running.callback(engine.start().stop)
        specs = {name: engine.spec().model_dump(exclude_unset=True) for name, engine in engines.items()}
        profile, limit = write_profile(folder, **specs), {"OMNIBOOTH_PUBLIC_TURNS_A_MINUTE": "5"}
        booths = [running.enter_context(running_app(profile, folder / "data", *flags, env=limit)) for _ in range(2)]
        front, secure = start_nginx(running, booths)
        yield SimpleNamespace(booths=booths, front=front, secure=secure, **engines)


def from_address(number, url):
    return httpx.Client(base_url=url, transport=httpx.HTTPTransport(local_address=f"127.0.0.{number}"), timeout=60)


def turns_served(booth):
    lines = httpx.get(f"{booth.url}/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith("omnibooth_turns_total"))


def test_the_page_streams_and_takes_an_upload(site):
    assert httpx.get(site.secure, verify=False).text.count(site.secure.replace("https", "http")) == 0
    turn = page_turn(site.front.url, "", clip=wav_bytes(speech()), voice="default")
    assert (turn.outcome, turn.text, turn.has_sound) == ("done", REPLY, True)
    assert ASKED in transcribe(site.front.client("uploads"), wav_bytes(np.concatenate([silence(60), speech()])))


def test_hands_free_and_realtime_hear_a_question(site):
    with open_line(site.front, "a line") as line:
        line.speak(levelled(speech()), 2)
        assert line.answer().strip() == REPLY
    pcm, states = to_pcm(resample(levelled(speech()), 16_000, 24_000)) + bytes(3 * 48_000), []
    for at in range(0, len(pcm), 12_000):
        query, headers = {"conversation": "talk", "session": "s", "offset": at}, {"X-Visitor": "free", "X-Page": "p"}
        sent = httpx.post(f"{site.front.url}/page/listen", params=query, headers=headers, content=pcm[at:][:12_000])
        states.append(sent.raise_for_status().json())
    assert any(each["speaking"] for each in states) and any(each["asked"] for each in states)


def test_visitors_are_spread_and_each_keeps_one_limit(site):
    before = list(map(turns_served, site.booths))
    for number in range(2, 22):
        with from_address(number, site.front.url) as http:
            http.post("/v1/chat/completions", json=CHAT, headers={"X-Visitor": f"at {number}"}).raise_for_status()
    assert all(turns_served(booth) > was for booth, was in zip(site.booths, before, strict=True))
    with from_address(30, site.front.url) as http:
        claims = [{"X-Visitor": "greedy", "X-Forwarded-For": f"10.0.0.{number}"} for number in range(7)]
        statuses = [http.post("/v1/chat/completions", json=CHAT, headers=each).status_code for each in claims]
        assert statuses == [200] * 5 + [429] * 2
        rude = http.post("/v1/audio/speech", json={"input": "Fuck off.", "voice": "ada"}, headers={"X-Visitor": "rude"})
        assert rude.status_code == 400
        assert http.get("/v1/models", headers={"Origin": "https://elsewhere.test"}).status_code == 403
        assert http.get("/console/log.csv").status_code == 401


def test_a_voice_is_on_both_booths(site):
    made = enrol(site.booths[0], "cloner", bundled_voices()["ada"].reference.wav).raise_for_status().json()
    assert made["id"] in httpx.get(f"{site.booths[1].url}/v1/audio/voices", headers={"X-Visitor": "cloner"}).text


def test_two_writers_lose_no_answer_and_no_row_of_the_log(site):
    words = "apple birch cedar daisy elder fern gorse hazel iris juniper kelp larch".split()

    def write(at):
        booth, word = site.booths[at % 2], words[at]
        page_event(
            f"{booth.url}/console", "save_answer", f"Do you sell {word}?", f"We sell {word}.", "", headers=OPERATOR
        )
        answer(booth.client(word), f"Why is {word} green?", model="showcase")

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(len(words))))
    (stored,) = site.booths[0].data_dir.rglob("edits.json")
    assert len(json.loads(stored.read_text())["changes"]) == len(words)
    for booth in site.booths:

        def knows_all(booth=booth):
            log = httpx.get(f"{booth.url}/console/log.csv", headers=OPERATOR).text
            said = [
                answer(booth.client(secrets.token_hex()), f"Do you sell {each}?", model="showcase") for each in words
            ]
            return said == [f"We sell {each}." for each in words] and all(f"Why is {each}" in log for each in words)

        wait_until(knows_all)


def test_a_killed_booths_visitors_move_and_a_stopping_one_finishes_its_turn(site):
    site.booths[0].process.kill()
    site.booths[0].process.wait()
    for number in range(40, 50):
        with from_address(number, site.front.url) as http:
            http.post("/v1/chat/completions", json=CHAT, headers={"X-Visitor": f"at {number}"}).raise_for_status()

    last, asked = site.booths[1], threading.Event()
    site.chat.script = lambda _: [] if asked.is_set() else asked.set() or [4.0, REPLY]  # longer than uvicorn waits
    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(answer, site.front.client("patient"), ASKED)
        assert asked.wait(60)
        last.process.terminate()

        def is_refused():
            sent = httpx.post(f"{last.url}/v1/chat/completions", json=CHAT, headers={"X-Visitor": secrets.token_hex()})
            return sent.status_code == 503 and "restarting" in sent.json()["error"]["message"]

        wait_until(is_refused)
        assert httpx.get(f"{last.url}/health/live").status_code == 200
        assert reply.result() == REPLY
    last.process.wait(60)

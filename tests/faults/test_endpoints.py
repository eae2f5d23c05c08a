"""/transcribe, /ask, /speak and /clone, through the real gradio_client and the real MCP client."""

import asyncio
import io
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
import soundfile
from fastapi import FastAPI
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError, AuthenticationError

from backend.media.data_urls import to_data_url
from backend.voices.catalogue import bundled_voices
from harness.page_client import call_tool, erase, list_tools, mcp_session
from harness.samples import encoded, example, speech, wav_bytes
from harness.servers import free_port, wait_until
from tests.fakes import app_with, fake_cloner, fake_listener, fake_responder, fake_speaker, serving

pytestmark = pytest.mark.page

KEY = {"Authorization": "Bearer the-key"}
NAMES = ["ask", "clone", "speak", "transcribe"]
HEARD, ANSWER = "What did I say?", "This is the answer."
QUESTION, PICTURE = example("capital.flac"), example("house.png")
READING = bundled_voices()["ada"].reference.wav
GONE = "This upload is not here, or has been used"


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("endpoints")
    engines = {"ears": fake_listener(HEARD), "chat": fake_responder(ANSWER, family="vision")}
    engines |= {"voice": fake_speaker(), "clone": fake_cloner()}
    limits = {"max_upload_mb": 1, "max_text_characters": 500, "max_turns": 2, "max_waiting": 0}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADIO_TEMP_DIR", str(folder / "cache"))
        with app_with(folder / "data", engines, page=True, api_key="the-key", **limits) as app:
            yield SimpleNamespace(**vars(app), **engines, cache=folder / "cache")


def headers_of(visitor):
    return KEY | ({"X-Visitor": visitor} if visitor else {})


@pytest.fixture
def connect(app, tmp_path):
    with ExitStack() as clients:
        yield lambda visitor=None: clients.enter_context(
            closing(Client(app.url, headers=headers_of(visitor), download_files=tmp_path / "downloads", verbose=False))
        )


@pytest.fixture(params=["gradio_client", "mcp"])
def call(request, app, connect, tmp_path):
    """Calls an endpoint as one visitor, with bytes for a file. A refusal is an AppError either way."""
    client = connect("me") if request.param == "gradio_client" else None

    def as_file(name, data):
        (tmp_path / name).write_bytes(data)
        return handle_file(tmp_path / name) if client else to_data_url(data, "application/octet-stream")

    def call(name, /, **arguments):
        arguments = {key: as_file(key, each) if isinstance(each, bytes) else each for key, each in arguments.items()}
        if client:
            return client.predict(api_name=f"/{name}", **arguments)
        return call_tool(app.url, name, arguments, headers_of("me"))

    return call


@pytest.fixture(autouse=True)
def no_upload_outlives_its_test(app):
    yield
    assert uploads(app) == []


def uploads(app):
    return [file for file in app.cache.rglob("*") if file.is_file() and file.name != "omnibooth-synthetic.wav"]


def upload(app, visitor, data):
    return httpx.post(f"{app.url}/gradio_api/upload", files={"files": data}, headers=headers_of(visitor)).json()[0]


def as_upload(path):
    return {"path": str(path), "meta": {"_type": "gradio.FileData"}}


def run(app, visitor, name, *data):
    return httpx.post(f"{app.url}/gradio_api/run/{name}", json={"data": data}, headers=headers_of(visitor)).json()


def seconds_of(sound):
    wav = httpx.get(sound, headers=headers_of("me")).content if "://" in sound else Path(sound).read_bytes()
    return soundfile.info(io.BytesIO(wav)).duration


def test_gradio_client_finds_exactly_the_four_endpoints(connect):
    api = connect().view_api(return_format="dict")
    assert (sorted(api["named_endpoints"]), api["unnamed_endpoints"]) == ([f"/{name}" for name in NAMES], {})
    parameters = api["named_endpoints"]["/ask"]["parameters"]
    assert [each["parameter_name"] for each in parameters] == ["text", "audio", "picture", "voice"]


def test_mcp_lists_the_four_tools_and_describes_every_argument(app):
    tools = {tool.name: tool for tool in list_tools(app.url, KEY)}
    assert sorted(tools) == NAMES
    assert tools["transcribe"].description.startswith("Writes down the words of a recording.")
    assert "X-Visitor" in tools["clone"].description
    assert all(each["description"] for tool in tools.values() for each in tool.inputSchema["properties"].values())
    assert [tools[name].inputSchema.get("required") for name in NAMES] == [None, ["audio"], ["text"], ["audio"]]
    assert "http" not in str([tool.inputSchema for tool in tools.values()])  # which would invite links


def test_a_recording_is_transcribed(call):
    assert call("transcribe", audio=QUESTION.read_bytes()) == HEARD


def test_a_transcript_says_what_it_leaves_out(app, call, monkeypatch):
    mp3 = encoded(np.tile(speech("bridge.flac"), 2), "mp3", "libmp3lame")
    damaged = mp3[: len(mp3) // 2] + bytes(700) + mp3[len(mp3) // 2 + 700 :]
    assert re.fullmatch(rf"{re.escape(HEARD)}\n\[Note: .*damaged at.*\]", call("transcribe", audio=damaged))
    monkeypatch.setattr(app.ears, "script", lambda _: [{"text": HEARD, "unheard": [[0.6, 1.5]]}])
    late = wav_bytes(np.concatenate([np.zeros(7 * 16_000), speech("bridge.flac")]))
    assert call("transcribe", audio=late).endswith("are left out, from 0:07 to 0:09.]")


def test_only_a_voice_whose_owner_ends_with_its_client_has_a_last_day_which_each_call_puts_off(app, connect, tmp_path):
    (reading := tmp_path / "reading.wav").write_bytes(READING)
    before, lasting, passing = set(app.data_dir.glob("voices/*/erase-after")), connect("lasting"), connect()
    notes = [each.predict(handle_file(reading), consent="yes", api_name="/clone")[1] for each in (lasting, passing)]
    assert ["30 days" in note for note in notes] == [False, True]
    (last_day,) = set(app.data_dir.glob("voices/*/erase-after")) - before
    os.utime(last_day, (0, time.time() + 600))
    passing.predict(text="Name a bird.", api_name="/ask")
    assert last_day.stat().st_mtime == pytest.approx(time.time() + 30 * 86_400, abs=600)


def test_a_spoken_question_about_a_picture_is_answered_aloud(app, call):
    answer, sound, _ = call("ask", audio=QUESTION.read_bytes(), picture=PICTURE.read_bytes(), voice="default")
    assert (answer, seconds_of(sound) > 0.2) == (ANSWER, True)
    sent = str(app.chat.requests[-1]["messages"][-1])
    assert HEARD in sent and "image_url" in sent


def test_a_typed_question_with_no_voice_has_no_sound(call):
    answer, sound, _ = call("ask", text="Hi")
    assert (answer, str(sound)) == (ANSWER, "None")


def test_a_cloned_voice_speaks(app, call):
    voice, _ = call("clone", audio=READING, name="Mine", consent="yes")
    before = len(app.clone.requests)
    sound, _ = call("speak", text="Hello.", voice=voice)
    assert (seconds_of(sound) > 0.2, len(app.clone.requests)) == (True, before + 1)


def test_notes_reach_the_caller(call):
    _, notes = call("clone", audio=wav_bytes(np.resize(speech(), 25 * 16_000)), consent="yes")
    assert "A long recording clones worse" in notes


def test_a_voice_cloned_by_gradio_client_is_that_clients_alone(connect, tmp_path):
    (tmp_path / "me.wav").write_bytes(READING)
    mine, other = connect(), connect()
    voice, _ = mine.predict(handle_file(tmp_path / "me.wav"), consent="yes", api_name="/clone")
    assert seconds_of(mine.predict("Hello.", voice, api_name="/speak")[0]) > 0.2
    with pytest.raises(AppError, match="no such voice"):
        other.predict("Hello.", voice, api_name="/speak")


def test_a_voice_cloned_over_mcp_needs_an_owner_and_is_that_owners_alone(app):
    cloning = {"audio": to_data_url(READING, "audio/wav"), "consent": "yes"}
    with pytest.raises(AppError, match="X-Visitor header, with this call and with those that use the voice"):
        call_tool(app.url, "clone", cloning, KEY)
    voice, _ = call_tool(app.url, "clone", cloning, headers_of("owner"))
    for stranger in ("stranger", None):
        with pytest.raises(AppError, match="no such voice"):
            call_tool(app.url, "speak", {"text": "Hello.", "voice": voice}, headers_of(stranger))


def test_the_lock_covers_the_endpoints_and_mcp(app):
    before = len(app.chat.requests)
    for wrong in ({}, {"Authorization": "Bearer nope"}):
        with pytest.raises(AuthenticationError):
            Client(app.url, headers=wrong, verbose=False)
        for path in ("run/ask", "call/ask", "queue/join", "upload", "mcp/", "mcp/messages/"):
            asking = {"data": ["Hi", None, None, ""]}
            assert httpx.post(f"{app.url}/gradio_api/{path}", json=asking, headers=wrong).status_code == 401
        for path in ("mcp/sse", "mcp/schema"):
            assert httpx.get(f"{app.url}/gradio_api/{path}", headers=wrong).status_code == 401
    assert len(app.chat.requests) == before


def test_refusals_are_the_booths_own_sentences(app, call):
    for sentence, name, arguments in [
        ("Confirm that this voice is yours", "clone", {"audio": READING}),
        ("Confirm that this voice is yours", "clone", {"audio": READING, "consent": "No"}),
        ("Confirm that this voice is yours", "clone", {"audio": READING, "consent": "I have no permission"}),
        ("nobody", "speak", {"text": "Hello.", "voice": "nobody"}),
        ("500", "speak", {"text": "word " * 200}),
        ("500", "ask", {"text": "word " * 200, "picture": PICTURE.read_bytes()}),
        ("larger than 1 MB", "transcribe", {"audio": bytes(2**20 + 1)}),
        ("larger than 1 MB", "ask", {"picture": bytes(2**20 + 1), "audio": QUESTION.read_bytes()}),
        ("as audio", "transcribe", {"audio": b"These are no sounds."}),
        ("nothing to answer", "ask", {}),
    ]:
        with pytest.raises(AppError, match=sentence):
            call(name, **arguments)
        assert uploads(app) == []


def test_an_upload_far_past_the_limit_is_refused_before_it_is_stored(connect, tmp_path):
    (tmp_path / "large.wav").write_bytes(bytes(2**21 + 1))
    with pytest.raises(httpx.HTTPStatusError) as refusal:
        connect().predict(handle_file(tmp_path / "large.wav"), api_name="/transcribe")
    assert "larger than 1 MB" in refusal.value.response.json()["error"]["message"]


def test_a_full_room_says_so_and_admitted_uploads_have_left_the_cache(app, call, monkeypatch):
    released = []

    def held(_):
        while not released:
            yield 0.02
        yield HEARD

    monkeypatch.setattr(app.ears, "script", held)
    paths = [upload(app, "early", wav_bytes(speech() * level)) for level in (0.8, 0.9)]
    with ThreadPoolExecutor(2) as pool:
        turns = [pool.submit(run, app, "early", "transcribe", as_upload(path)) for path in paths]
        try:
            wait_until(lambda: app.booth.scheduler.occupancy()[0] == 2, 10)
            assert uploads(app) == []
            with pytest.raises(AppError, match="The booth is full"):
                call("transcribe", audio=QUESTION.read_bytes())
        finally:
            released.append(True)
        assert [turn.result()["data"][0] for turn in turns] == [HEARD] * 2


def test_two_mcp_calls_can_send_the_same_file_at_once(app):
    arguments = {"audio": to_data_url(QUESTION.read_bytes(), "audio/flac")}

    async def both():
        async with mcp_session(app.url, KEY) as session:
            return await asyncio.gather(*(session.call_tool("transcribe", arguments) for _ in range(2)))

    assert [result.content[0].text for result in asyncio.run(both())] == [HEARD] * 2


def test_an_upload_is_its_visitors_alone_and_is_used_once(app):
    path = upload(app, "me", QUESTION.read_bytes())
    link = f"{app.url}/gradio_api/file={path}"
    for stranger in ("stranger", None):
        assert httpx.get(link, headers=headers_of(stranger)).status_code == 404
        for given in (as_upload(path), path, link):
            assert GONE in run(app, stranger, "transcribe", given)["error"]
        assert GONE in run(app, stranger, "speak", as_upload(path), "default")["error"]
    assert call_tool(app.url, "transcribe", {"audio": link}, headers_of("me")) == HEARD
    assert GONE in run(app, "me", "transcribe", as_upload(path))["error"]


def test_a_sound_is_fetched_only_by_its_visitor_and_goes_when_they_are_erased(app):
    link, _ = call_tool(app.url, "speak", {"text": "Hello."}, headers_of("leaver"))
    statuses = [httpx.get(link, headers=headers_of(visitor)).status_code for visitor in ("leaver", "stranger", None)]
    assert statuses == [200, 404, 404]
    assert GONE in run(app, "stranger", "transcribe", link)["error"]
    erase(app.url, "leaver", KEY)
    assert not Path(link.partition("file=")[2]).exists()


def test_links_are_refused_and_never_opened(app, connect):
    asked, elsewhere, port = [], FastAPI(), free_port()
    elsewhere.get("/{path:path}")(lambda path: asked.append(path))
    link, own = f"http://127.0.0.1:{port}/question.flac", upload(app, "me", QUESTION.read_bytes())
    with serving(elsewhere, port):
        with pytest.raises(AppError, match="opens no links"):
            connect().predict(handle_file(link), api_name="/transcribe")
        with pytest.raises(AppError, match="opens no links"):
            call_tool(app.url, "transcribe", {"audio": link}, KEY)
        assert "opens no links" in run(app, "me", "ask", as_upload(link), as_upload(own), None, "")["error"]
        assert GONE in run(app, "me", "transcribe", f"http://127.0.0.1:{port}/gradio_api/file=/a/b")["error"]
    assert asked == []


def test_files_on_the_servers_disk_are_refused_and_left_alone(app, tmp_path):
    """Every Gradio app on a machine shares the cache's folder."""
    before = len(app.ears.requests)
    for file in (tmp_path / "private.flac", app.cache / "another-app" / "private.flac"):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(QUESTION.read_bytes())
        link = f"{app.url}/gradio_api/file={file}"
        for given in (as_upload(file), {"path": str(file)}, str(file), link):
            assert GONE in run(app, "me", "transcribe", given)["error"]
        assert GONE in run(app, "me", "speak", as_upload(file), "default")["error"]
        assert httpx.get(link, headers=headers_of("me")).status_code == 404
        assert file.read_bytes() == QUESTION.read_bytes()
        file.unlink()
    assert len(app.ears.requests) == before


def test_gradios_queue_does_not_serialise_its_clients(tmp_path):
    """It stops at 40 unless told otherwise."""
    chat = fake_responder(3600)
    with app_with(tmp_path, {"chat": chat}, page=True) as app, httpx.Client(base_url=app.url) as http:
        for _ in range(60):
            assert http.post("/gradio_api/call/ask", json={"data": ["Hi", None, None, ""]}).status_code == 200
        wait_until(lambda: chat.active == 60, 20, "60 turns at once")


def test_a_public_booth_wants_spoken_consent_and_limits_each_visitors_rate(tmp_path):
    engines = {"ears": fake_listener(), "clone": fake_cloner()}
    with app_with(tmp_path, engines, page=True, share=True, public_turns_a_minute=2) as app:
        me, cloning = {"X-Visitor": "me"}, {"audio": to_data_url(READING, "audio/wav")}
        with pytest.raises(AppError, match="passage"):
            call_tool(app.url, "clone", cloning | {"consent": "yes"}, me)
        challenge = httpx.post(f"{app.url}/v1/audio/voices/challenge", headers=me).json()
        engines["ears"].script = lambda _: [challenge["passage"]]
        voice, _ = call_tool(app.url, "clone", cloning | {"consent": challenge["id"]}, me)
        with pytest.raises(AppError, match="2 turns in a minute"):
            call_tool(app.url, "speak", {"text": "Hello.", "voice": voice}, me)

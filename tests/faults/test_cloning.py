"""Voices through the routes, with an engine that shows what it was sent."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import openai
import pytest

from backend.helper.watermark import Watermarker
from backend.media.data_urls import from_data_url, to_data_url
from backend.voices.catalogue import bundled_voices
from harness.asking import enrol, say
from tests.fakes import app_with, fake_cloner, fake_listener, fake_speaker, tone

ADA, MILO = (bundled_voices()[name].reference for name in ("ada", "milo"))


@pytest.fixture
def cloner():
    return fake_cloner()


@pytest.fixture
def app(tmp_path, cloner):
    with app_with(tmp_path, {"ears": fake_listener(ADA.text), "presets": fake_speaker(), "clone": cloner}) as app:
        yield app


def test_a_voice_is_listed_used_and_deleted_by_its_owner_alone(app, cloner):
    voice = enrol(app, "me", ADA.wav, name="anna").json()["id"]
    route = f"{app.url}/v1/audio/voices"
    assert voice in httpx.get(route, headers={"X-Visitor": "me", "Authorization": "Bearer you"}).json()["voices"]
    assert voice not in httpx.get(route, headers={"X-Visitor": "you"}).json()["voices"]
    with pytest.raises(openai.NotFoundError):
        say(app.client("you"), "Hello there.", voice)
    assert httpx.delete(f"{route}/{voice}", headers={"X-Visitor": "you"}).status_code == 404
    say(app.client("me"), "Hello there.", "anna")
    assert not cloner.requests  # that name is the preset's
    say(app.client("me"), "Hello there.", voice)
    assert (cloner.requests[0]["task_type"], cloner.requests[0]["ref_text"]) == ("Base", ADA.text)
    assert httpx.delete(f"{route}/{voice}", headers={"X-Visitor": "me"}).json()["deleted"]
    assert not list(app.data_dir.glob("voices/*"))


def test_enrolment_needs_consent_and_an_owner(app):
    assert enrol(app, "me", ADA.wav, consent=" ").status_code == 403
    assert enrol(app, "", ADA.wav).status_code == 401


def test_a_bundled_voice_is_cloned_and_refused_as_a_preset(app, cloner):
    with pytest.raises(openai.BadRequestError, match="means task_type Base"):
        say(app.client(), "Hello there.", "Ada", task_type="CustomVoice")
    say(app.client(), "Hello there.", "Ada")
    assert [from_data_url(request["ref_audio"], "") for request in cloner.requests] == [ADA.wav]


def test_with_no_cloner_enrolment_is_refused_and_the_log_says_what_to_load(tmp_path, caplog):
    with app_with(tmp_path, {"ears": fake_listener(), "presets": fake_speaker()}) as app:
        refusal = enrol(app, "me", ADA.wav)
    assert refusal.status_code == 400
    assert "Load the voice match" in caplog.text


def test_a_voice_follows_its_recording_not_its_label_or_its_neighbour(app, cloner):
    # https://github.com/vllm-project/vllm-omni/issues/4370 and https://github.com/vllm-project/vllm-omni/issues/6970
    def speak(number):
        reference = to_data_url((ADA, MILO)[number % 2].wav, "audio/wav")
        say(app.client(), f"This is number {number}", f"label{number // 2}", ref_audio=reference)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(speak, range(4)))
    sent = {request["input"][-1]: request["ref_audio"] for request in cloner.requests}
    assert sent["0"] == sent["2"] != sent["1"] == sent["3"]
    assert not any("voice" in request for request in cloner.requests)


@pytest.mark.parametrize("streamed", [False, True])
def test_a_runaway_is_tried_once_more_and_never_heard(app, cloner, streamed):
    # https://github.com/vllm-project/vllm-omni/issues/6158
    cloner.script = lambda _: [tone(1)] if len(cloner.requests) == 2 else [tone(2)] * 150
    extra = {"stream_format": "audio"} if streamed else {}
    assert say(app.client(), "One short sentence.", "ada", "pcm", **extra) == Watermarker().mark(tone(1))
    with pytest.raises(openai.InternalServerError, match="rambled on twice"):
        say(app.client(), "One short sentence.", "ada", "pcm", **extra)
    assert len(cloner.requests) == 4


def test_short_pieces_join_their_neighbours_and_lone_ones_are_capped(app, cloner):
    # https://github.com/resemble-ai/chatterbox/issues/97
    say(app.client(), "Yes. It is on the table. 7", "ada")
    assert [request["input"] for request in cloner.requests] == ["Yes. It is on the table. 7"]
    cloner.script = lambda _: [tone(8)]
    with pytest.raises(openai.InternalServerError, match="rambled"):
        say(app.client(), "7", "ada")


def test_a_partial_or_swapped_text_gives_way_to_the_transcript(app):
    # https://github.com/Blaizzy/mlx-audio/issues/921
    for wrong in (
        ADA.text[: len(ADA.text) * 6 // 10],
        "Please read this new sentence aloud for me. " * 2 + "Thank you very much.",
    ):
        answer = enrol(app, "me", ADA.wav, ref_text=wrong).json()
        assert answer["ref_text"] == ADA.text
        assert "transcript is used instead" in answer["omnibooth"]["notes"][0]
    corrected = ADA.text.replace("welcome", "well come")
    assert enrol(app, "me", ADA.wav, ref_text=corrected).json()["ref_text"] == corrected


def test_on_a_public_deployment_consent_is_spoken_and_voices_expire(tmp_path, cloner):
    ears = fake_listener()
    with app_with(tmp_path, {"ears": ears, "clone": cloner}, share=True) as app:
        with pytest.raises(openai.PermissionDeniedError):
            say(app.client(), "Hello there.", ref_audio=to_data_url(ADA.wav, "audio/wav"))
        assert enrol(app, "me", ADA.wav, consent="yes").status_code == 403
        first, second = (
            httpx.post(f"{app.url}/v1/audio/voices/challenge", headers={"X-Visitor": "me"}).json() for _ in range(2)
        )
        ears.script = lambda _: [first["passage"]]
        assert enrol(app, "you", ADA.wav, consent=first["id"]).status_code == 403
        assert enrol(app, "me", ADA.wav, consent=second["id"], ref_text=second["passage"]).status_code == 403
        assert enrol(app, "me", ADA.wav, consent=first["id"]).json()["expires_at"]
        assert enrol(app, "me", ADA.wav, consent=first["id"]).status_code == 403
    assert not cloner.requests

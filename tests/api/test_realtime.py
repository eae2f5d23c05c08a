"""The official client holds a spoken conversation with the real models."""

from base64 import b64decode

from harness.asking import as_wav, transcribe, words
from harness.realtime_client import open_line
from harness.samples import speech


def test_two_spoken_turns_of_which_the_second_interrupts_the_first(cpu_app, client):
    with open_line(cpu_app) as line:
        line.send("session.update", session={"type": "realtime", "audio": {"output": {"voice": "john"}}})
        line.speak(speech("bridge.flac"))
        assert "bridge" in words(line.until("transcription.completed").transcript)
        line.until("output_audio.delta")

        line.speak(speech("capital.flac"))
        interrupted = line.until("response.done").response
        assert (interrupted.status, interrupted.status_details.reason) == ("cancelled", "turn_detected")
        line.events.clear()
        assert "paris" in words(line.answer())
    pcm = b"".join(b64decode(event.delta) for event in line.events if event.type == "response.output_audio.delta")
    assert "paris" in words(transcribe(client, as_wav(pcm)))

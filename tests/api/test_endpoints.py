"""The Gradio endpoints and the MCP tools, on the real models."""

from contextlib import closing
from pathlib import Path

from gradio_client import Client, handle_file

from backend.media.data_urls import to_data_url
from harness.asking import words
from harness.page_client import call_tool
from harness.samples import example


def test_an_answer_spoken_for_gradio_client_is_understood_over_mcp(cpu_app, tmp_path):
    cpu_app.wait_until_ready()
    with closing(Client(cpu_app.url, download_files=tmp_path, verbose=False)) as client:
        answer, sound, _ = client.predict(audio=handle_file(example("capital.flac")), voice="john", api_name="/ask")
    heard = call_tool(cpu_app.url, "transcribe", {"audio": to_data_url(Path(sound).read_bytes(), "audio/wav")})
    assert "paris" in words(answer) and "paris" in words(heard)
    assert "Processing request" not in cpu_app.log

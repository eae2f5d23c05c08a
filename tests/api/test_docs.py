"""The docs' examples are run, so that they stay true."""

import re
import shutil

import pytest

from backend.config.profile import load_profile
from backend.config.settings import Settings
from backend.config.showcase import load_showcase
from backend.voices.catalogue import bundled_voices
from harness.asking import words
from harness.samples import example
from harness.servers import ROOT


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.mark.slow
def test_the_api_snippets_run(cpu_app, client, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(example("colour.flac"), "question.flac")
    shutil.copy(example("house.png"), "house.png")
    (tmp_path / "reading.wav").write_bytes(bundled_voices()["iris"].reference.wav)
    names = {}
    exec("".join(blocks("api.md", "python")).replace("127.0.0.1:7860", cpu_app.url.removeprefix("http://")), names)
    assert {"house", "red", "paris"} <= set(words(capsys.readouterr().out))
    assert "house" in words(names["heard"]) and names["voice_id"].startswith("voice_")
    assert min(len(names["pcm"]), *((tmp_path / name).stat().st_size for name in ("hello.mp3", "me.wav"))) > 1000


def test_the_configuration_examples_load_and_every_setting_is_listed(tmp_path):
    (profile,), (showcase,) = blocks("configuration.md", "toml"), blocks("showcase.md", "toml")
    (tmp_path / "profile.toml").write_text(profile)
    (tmp_path / "showcase.toml").write_text(showcase)
    assert load_profile(str(tmp_path / "profile.toml")).engines["qwen"].kind == "embedded"
    assert load_showcase(tmp_path / "showcase.toml").examples[0].question == "How heavy is an anvil?"
    page = (ROOT / "docs" / "configuration.md").read_text()
    assert [
        name for name in Settings.model_fields if name.upper() not in page and f"--{name.replace('_', '-')}" not in page
    ] == []

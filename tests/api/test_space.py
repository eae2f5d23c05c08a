"""omnibooth space."""

import io
import re
import shutil
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import create_autospec

import pytest
from huggingface_hub import HfApi, SpaceCard

from assets import ASSETS
from backend.commands import space
from backend.config.profile import load_profile
from backend.config.settings import Settings
from backend.config.showcase import load_showcase
from backend.errors import SetupError
from backend.showcase.loaded import LoadedShowcase
from backend.voices.catalogue import bundled_voices
from harness.samples import example
from harness.servers import run_command
from tests.hubs import hub_that_wants_payment

pytestmark = pytest.mark.owner


def test_a_dry_run_writes_a_gpu_space_with_the_owners_showcase_and_no_secret(tmp_path):
    shutil.copy(example("house.png"), tmp_path / "logo.png")
    (tmp_path / "show.toml").write_text('title = "Acme: live"\nlogo = "logo.png"\nsystem_prompt = "Be brief."')
    folder = tmp_path / "space"
    flags = [
        "space",
        "acme/booth",
        "--gpu",
        "--showcase",
        tmp_path / "show.toml",
        "--auth",
        "me:hunter2",
        "--dry-run",
        folder,
    ]
    run = run_command(*flags)
    assert ("OMNIBOOTH_AUTH" in run.stdout, "hunter2" in run.stdout) == (True, False)
    matter = SpaceCard.load(folder / "README.md").data
    assert (matter.title, matter.sdk, matter.app_port) == ("Acme: live", "docker", 7860)
    copied = re.findall(r"^COPY --chown=booth (\S+)", (folder / "Dockerfile").read_text(), re.MULTILINE)
    assert copied and all((folder / name).exists() for name in copied)
    assert load_showcase(folder / "assets" / "showcase.toml").logo.is_relative_to(folder)
    assert re.search(
        r"(?s)Warning.*public, even though the booth is locked.*Acme: live.*Be brief.*logo\.png", run.stdout
    )
    readme = SpaceCard.load(folder / "README.md").text
    assert "# Acme: live" in readme and "Show a picture" in readme
    assert all(f"(https://huggingface.co/{spec.model})" in readme for spec in load_profile("gpu").engines.values())
    assert "not an empty folder" in run_command(*flags).stderr


@pytest.mark.parametrize(("profile", "is_credited"), [("gpu", False), ("gpu-full", True)])
def test_a_space_with_a_llama_inside_says_so(tmp_path, profile, is_credited):
    space.space(Settings(profile=profile), "acme/booth", gpu=True, private=True, dry_run=tmp_path)
    assert ("Built with Llama" in (tmp_path / "README.md").read_text()) == is_credited


def test_the_documents_and_the_voice_travel_with_a_space(tmp_path, capsys):
    for folder, fact in (("old", "It costs $5."), ("new", "It is red.")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "facts.md").write_text(fact)
    shutil.copy(next(ASSETS.rglob("iris.json")), tmp_path / "ours.json")
    (tmp_path / "show.toml").write_text('documents = ["old/facts.md", "new"]\nvoice = "ours.json"')
    space.space(Settings(showcase=tmp_path / "show.toml"), "acme/booth", False, False, folder := tmp_path / "space")
    there = LoadedShowcase.read(load_showcase(folder / "assets" / "showcase.toml"))
    assert (there.text, there.voice.reference) == ("It costs $5.\nIt is red.", bundled_voices()["iris"].reference)
    assert all(Path(file).is_relative_to(folder) for file in (*there.showcase.documents, there.showcase.voice))
    assert re.search(r"(?s)Anyone can read.*facts\.md; facts\.md.*ours\.json", capsys.readouterr().out)


def test_publishing_locks_the_space_before_it_uploads_the_dry_runs_files(tmp_path, monkeypatch):
    def files_of(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    hub, uploaded = create_autospec(HfApi), []  # so a call that the real client would not take fails here too
    hub.return_value.upload_folder.side_effect = lambda folder_path, **_: uploaded.append(files_of(folder_path))
    monkeypatch.setattr(space, "HfApi", hub)
    monkeypatch.setenv("HF_TOKEN", "a-token")
    for dry_run in (None, tmp_path):
        space.space(Settings(api_key="key"), "acme/booth", gpu=False, private=False, dry_run=dry_run)
    calls = [name for name, *_ in hub.return_value.method_calls]
    assert calls == ["create_repo", "add_space_secret", "add_space_variable", "upload_folder"]
    assert uploaded == [files_of(tmp_path)]

    hub.return_value.space_info.return_value.private = False
    with pytest.raises(SetupError, match="exists and is public"):
        space.space(Settings(), "acme/booth", gpu=False, private=True, dry_run=None)
    assert len(uploaded) == 1


def test_a_hub_that_wants_payment_gets_one_sentence(tmp_path):
    with hub_that_wants_payment(tmp_path) as variables:
        run = run_command("space", "acme/booth", "--private", **variables | {"HF_TOKEN": "a-token"})
    assert re.fullmatch(r"omnibooth: The Hub runs .* paid plan .*--share\.\n", run.stderr)
    assert "Warning" not in run.stdout


@pytest.mark.parametrize(("typed", "is_published"), [("y\n", True), ("\n", False), ("no\n", False), ("", False)])
def test_at_a_terminal_it_asks_before_anything_becomes_public(tmp_path, monkeypatch, capsys, typed, is_published):
    (terminal := io.StringIO(typed)).isatty = lambda: True
    monkeypatch.setattr("sys.stdin", terminal)
    monkeypatch.setattr(space, "HfApi", hub := create_autospec(HfApi))
    monkeypatch.setenv("HF_TOKEN", "a-token")
    (showcase := tmp_path / "show.toml").write_text('faq = [{questions = ["Is it cheap?"], answer = "Very."}]')
    with nullcontext() if is_published else pytest.raises(SetupError, match="Nothing was published"):
        space.space(Settings(data_dir=tmp_path, showcase=showcase), "acme/booth", False, False, None)
    assert re.search(r"(?s)Is it cheap\?.*Publish these as acme/booth\?", capsys.readouterr().out)
    assert bool(hub.return_value.method_calls) == is_published


def test_a_space_credits_the_voices_that_it_may_fetch(tmp_path):
    space.space(Settings(), "acme/booth", gpu=False, private=True, dry_run=tmp_path)
    assert re.search(r"(?s)siwis.*CC BY 4\.0.*serena", (tmp_path / "README.md").read_text())

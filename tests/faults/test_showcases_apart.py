"""Showcases that share a data folder, folders that move, and what earlier releases stored."""

import asyncio
import json
import shlex
import shutil
import sqlite3
from contextlib import closing

import httpx
import pytest

from backend.commands.adopt import adopt
from backend.config.settings import Settings
from backend.console.question_log import QuestionLog, Row
from backend.errors import SetupError
from backend.showcase.edit_store import FORMAT, EditedShowcase
from backend.showcase.edits import Change
from backend.showcase.homes import mark_home
from backend.strays import find_strays
from harness.asking import answer
from harness.page_client import page_event
from harness.servers import run_command
from tests.fakes import app_with, fake_responder

pytestmark = pytest.mark.owner

OPERATOR = {"Authorization": "Bearer backstage"}
# Owners have files like these two. They must open in every later release.
EDITS_1 = {
    "omnibooth_edits": 1,
    "keys": {"title": "Acme", "pitch": "Acme makes anvils.", "name": None, "examples": [{"label": "How heavy?"}]},
    "faq": [{"questions": ["Do you deliver?"], "answer": {"*": "We do."}}],
    "documents": {"a.md": "files/0123456789abcdef/a.md"},
    "removed": ["old.md"],
    "frame_sites": "https://acme.example",
}
LOG_2 = """
CREATE TABLE turns (visitor TEXT NOT NULL, time TEXT NOT NULL, question TEXT NOT NULL, answer TEXT NOT NULL,
    sources TEXT NOT NULL, outcome TEXT NOT NULL, answered_by TEXT NOT NULL DEFAULT '',
    is_close INTEGER NOT NULL DEFAULT 0, helpful INTEGER, reply TEXT NOT NULL DEFAULT '');
CREATE INDEX by_time ON turns (time);
INSERT INTO turns VALUES ('ab', '2026-12-30T10:00:00+00:00', 'Does it rust?', 'No.', 'a.md', 'answered',
    'documents', 1, 0, 'r');
PRAGMA user_version = 2;
"""
OLD_ROW = '"2026-12-30T10:00:00+00:00","Does it rust?","No.","a.md","answered","documents","1","0"'


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def earlier(data):
    (document := data / "showcase/files/0123456789abcdef/a.md").parent.mkdir(parents=True)
    document.write_text("It weighs 50 kg.")
    (data / "showcase/edits.json").write_text(json.dumps(EDITS_1))
    with closing(sqlite3.connect(data / "log.sqlite3")) as database:
        database.executescript(LOG_2)


def showcase_in(folder, text):
    folder.mkdir()
    (file := folder / "showcase.toml").write_text(text)
    return file


def opened(data, file=None):
    return EditedShowcase.open(Settings(data_dir=data, showcase=file))


def set_tagline(data, file, tagline):
    edited = opened(data, file)
    mark_home(Settings(data_dir=data, showcase=file), edited.store.home)
    edited.store.write(edited.edits.changed("", [Change(kind="setting", name="tagline", value=tagline)]), edited.edits)


def log_of(data, file=None):
    return asyncio.run(QuestionLog(opened(data, file).store.home).as_csv()).decode()


def assert_is_acme(showcase):
    assert (showcase.assistant, showcase.pitch) == ("Acme", {"*": "Acme makes anvils."})
    assert [(each.name, each.read_text()) for each in showcase.documents][-1] == ("a.md", "It weighs 50 kg.")
    assert (showcase.faq[0].answer, showcase.frame_ancestors) == ({"*": "We do."}, ("https://acme.example",))
    assert [each.label for each in showcase.examples] == ["How heavy?"]


def test_three_showcases_take_turns_on_one_data_folder_and_share_nothing(tmp_path, data):
    files = {"plain": None, **{name: showcase_in(tmp_path / name, "# The same text.") for name in ("bike", "kiln")}}
    for name, file in files.items():
        with app_with(data, {"chat": fake_responder()}, showcase=file) as app:
            assert (app.booth.showcase.title, app.booth.showcase.faq) == ("Omnibooth", ())
            app.run(app.booth.editor.set_keys({"title": name, "keep_log": True}))
            app.run(app.booth.editor.save_answer([f"Is it a {name}?"], "It is."))
            assert answer(app.client(), f"Is it a {name}?", model="showcase") == "It is."
            assert [each.question for each in app.run(app.booth.log.questions(9))] == [f"Is it a {name}?"]
            if name == "kiln":
                app.run(app.booth.log.erase_older_than(-1))
                app.run(app.booth.visitors.erase(None))
    for name, file in files.items():
        assert opened(data, file).showcase.title == name
        assert [each for each in files if each in log_of(data, file)] == ([] if name == "kiln" else [name])
        assert not find_strays(Settings(data_dir=data, showcase=file))


def test_edits_follow_a_file_that_is_changed_or_renamed_and_go_to_no_copy_or_successor(tmp_path, data):
    set_tagline(data, file := showcase_in(tmp_path / "booth", 'title = "Acme"'), "Ours")
    file.write_text('title = "Acme 2"')
    (link := tmp_path / "link").symlink_to(file.parent)
    assert opened(data, link / file.name).showcase.tagline == "Ours"
    set_tagline(data, file, "Still ours")
    copy = shutil.copytree(file.parent, tmp_path / "copy") / file.name
    moved = file.parent.rename(tmp_path / "acme") / file.name
    successor = showcase_in(tmp_path / "booth", 'title = "Bike"')
    assert [opened(data, each).showcase.tagline == "Still ours" for each in (moved, copy, successor)] == [
        True,
        False,
        False,
    ]


def test_a_showcase_that_is_not_known_again_is_told_of_its_edits_and_takes_them_over(tmp_path, data):
    set_tagline(data, file := showcase_in(tmp_path / "booth", 'title = "Acme"'), "Ours")
    (log := QuestionLog(opened(data, file).store.home)).add("a", Row("Does it ring?", "Yes.", "", "answered"))
    asyncio.run(log.questions(1))
    moved = shutil.copytree(file.parent, tmp_path / "other disk") / file.name
    shutil.rmtree(file.parent)
    run = run_command("space", "a/b", "--dry-run", tmp_path / "space", "--showcase", moved, "--data-dir", data)
    assert f"edits and 1 row(s) of the log of the showcase that was at {file}" in run.stderr
    assert run_command(*shlex.split(run.stderr.partition("with: omnibooth ")[2])).returncode == 0
    assert opened(data, moved).showcase.tagline == "Ours" and "Does it ring?" in log_of(data, moved)
    assert not find_strays(Settings(data_dir=data, showcase=moved))


def test_what_an_earlier_release_stored_goes_to_the_booth_with_no_file_and_survives_a_save(tmp_path, data, earlier):
    bike = showcase_in(tmp_path / "bike", 'title = "Bike"')
    assert opened(data, bike).showcase.title == "Bike" and "rust" not in log_of(data, bike)
    assert_is_acme(opened(data).showcase)
    set_tagline(data, None, "New")
    assert opened(data).store.format() == FORMAT
    assert_is_acme(opened(data).showcase)
    assert OLD_ROW in log_of(data)


@pytest.mark.parametrize("how", ["command", "press"])
def test_a_showcase_takes_over_what_an_earlier_release_stored_and_no_later_row(tmp_path, data, earlier, how):
    file = showcase_in(tmp_path / "acme", 'name = "Quill"\ndocuments = ["old.md", "kept.md"]')
    for name in ("old.md", "kept.md"):
        (file.parent / name).write_text("It is black.")
    set_tagline(data, file, "Made since")
    (log := QuestionLog(data)).add("a", Row("A later question?", "Yes.", "", "answered"))
    asyncio.run(log.questions(1))
    if how == "command":
        asyncio.run(adopt(Settings(data_dir=data, showcase=file), None))
    else:
        with app_with(data, {"chat": fake_responder()}, page=True, operator_key="backstage", showcase=file) as app:
            presses = [page_event(f"{app.url}/console", "take_over", "earlier", headers=OPERATOR) for _ in range(2)]
            assert "now this showcase's" in str(presses[0]) and "no longer there" in str(presses[1])
            assert "acme.example" in httpx.get(app.url).headers["content-security-policy"]
    assert_is_acme(showcase := opened(data, file).showcase)
    assert (showcase.tagline, [each.name for each in showcase.documents]) == ("Made since", ["kept.md", "a.md"])
    assert log_of(data, file).splitlines()[1:] == [OLD_ROW]
    assert "later" in log_of(data) and "rust" not in log_of(data) and opened(data).showcase.title == "Omnibooth"
    assert not find_strays(Settings(data_dir=data, showcase=file))


def test_edits_that_cannot_be_used_are_not_taken_over_and_stay_where_they_were(tmp_path, data, earlier):
    (data / "showcase/files/0123456789abcdef/a.md").write_bytes(b"\0")
    with pytest.raises(SetupError, match="cannot be used"):
        asyncio.run(adopt(settings := Settings(data_dir=data, showcase=showcase_in(tmp_path / "acme", "")), None))
    assert [(each.has_edits, each.rows) for each in find_strays(settings)] == [(True, 1)]
    assert not list(data.glob("showcases/**/*.md"))


def test_edits_of_a_newer_format_are_refused(data, earlier):
    (data / "showcase/edits.json").write_text(json.dumps({"omnibooth_edits": FORMAT + 1}))
    with pytest.raises(SetupError, match="newer Omnibooth"):
        opened(data)

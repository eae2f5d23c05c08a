"""Nothing of the owner's is lost: the bin, the showcase file's own values, a damaged list, and the export."""

import io
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.config.settings import Settings
from backend.config.showcase import load_showcase
from backend.documents import files
from backend.errors import BadInput, SetupError
from backend.showcase import edits as edits_module
from backend.showcase.edit_store import EditedShowcase
from backend.showcase.edits import BIN_DAYS, Change, Edits
from backend.showcase.export import as_zip
from harness.asking import answer
from harness.servers import running_app, wait_until, write_profile
from tests.fakes import app_with, fake_responder, fake_speaker

LOGO = ("logo.svg", b'<svg xmlns="http://www.w3.org/2000/svg"/>')
FILE = """
title = "Acme"
tagline = "From the file"
documents = ["own.md"]
faq = [{questions = ["Do you deliver?", "Can you ship it?"], answer = {en = "We do.", es = "Sí."}}]
"""


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("acme")
    (folder / "own.md").write_text("The anvil is black.")
    (file := folder / "show.toml").write_text(FILE)
    with app_with(folder / "data", {"chat": fake_responder()}, showcase=file) as app:
        yield app


@pytest.fixture
def app(shared):
    shared.editor, shared.loader = shared.booth.editor, shared.booth.loader
    shared.run(shared.editor.change(lambda _: Edits()))
    return shared


def state(showcase):
    """All that a showcase is, with files as their names and contents."""
    keys = showcase.model_dump(exclude={"logo", "documents"})
    return keys, [(each.name, each.read_bytes()) for each in filter(None, [showcase.logo, *showcase.documents])]


def uploads(app):
    return sorted(each.name for each in app.loader.store.folder.glob("files/*/*"))


def set_up(app):
    app.run(app.editor.set_keys({"tagline": "Ours", "frame_ancestors": ["https://acme.example/"]}, LOGO))
    app.run(app.editor.put_document("prices.md", b"The anvil costs $40."))
    app.run(app.editor.save_answer(["Is it loud?"], "Very."))


@pytest.mark.owner
def test_starting_afresh_gives_the_file_and_can_be_taken_back_for_a_month(app, monkeypatch):
    at_first = state(app.booth.showcase)
    set_up(app)
    app.run(app.editor.remove_document("own.md"))
    edited = state(app.booth.showcase)
    app.run(app.editor.start_afresh())
    assert state(app.booth.showcase) == at_first != edited
    app.run(app.editor.restore(app.loader.edits.bin[0].id))
    assert state(app.booth.showcase) == edited == state(EditedShowcase.open(app.booth.settings).showcase)

    app.run(app.editor.start_afresh())
    app.run(app.editor.expire_the_bin())
    assert uploads(app) == ["logo.svg", "prices.md"]
    later = time.time() + (BIN_DAYS + 1) * 86_400
    monkeypatch.setattr(edits_module, "time", type("Clock", (), {"time": lambda: later}))
    app.run(app.editor.expire_the_bin())
    assert (uploads(app), app.loader.edits.bin) == ([], ())


@pytest.mark.owner
def test_one_setting_goes_back_to_the_files_value_and_then_follows_the_file(app):
    app.run(app.editor.set_keys({"tagline": "Ours", "title": "Acme Ltd"}))
    app.run(app.editor.revert(("setting", "tagline"), "Tagline"))
    assert (app.booth.showcase.title, app.booth.showcase.tagline) == ("Acme Ltd", "From the file")
    assert list(app.loader.edits.of("setting")) == ["title"]


@pytest.mark.owner
def test_a_removed_document_hides_no_later_file_of_its_name(app):
    app.run(app.editor.put_document("prices.md", b"The anvil costs $40."))
    app.run(app.editor.remove_document("own.md"))
    app.run(app.booth.reload_showcase())
    assert [each.name for each in app.editor.documents()] == ["prices.md"]
    (app.booth.settings.showcase.parent / "own.md").write_text("The anvil is grey.")
    app.run(app.booth.reload_showcase())
    assert [each.name for each in app.editor.documents()] == ["own.md", "prices.md"]


@pytest.mark.owner
def test_an_answer_that_is_edited_leaves_none_of_its_questions_in_force_be_it_the_files_or_ours(app):
    def questions():
        return [each.questions for each in app.booth.showcase.faq]

    (name,) = app.editor.answers()
    name = app.run(app.editor.save_answer(["Do you post it?", "Is it sent?"], "No.", replacing=name))
    assert questions() == [("Do you post it?", "Is it sent?")]
    app.run(app.editor.save_answer(["Is it posted?", "Is it sent?"], "No.", replacing=name))
    name = app.run(app.editor.save_answer(["is it SENT"], "Yes."))
    assert questions() == [("is it SENT",), ("Is it posted?",)]
    app.run(app.editor.remove_answer(name))
    app.run(app.editor.restore(app.loader.edits.bin[-1].id))
    assert questions() == [("Is it posted?",), ("Do you deliver?", "Can you ship it?")]


@pytest.mark.owner
def test_an_export_makes_the_same_booth_whose_answers_can_be_changed(app, tmp_path):
    set_up(app)
    zipfile.ZipFile(io.BytesIO(as_zip(app.booth.showcase))).extractall(tmp_path)
    with app_with(tmp_path / "data", {"chat": fake_responder()}, showcase=tmp_path / "showcase/showcase.toml") as there:
        assert state(there.booth.showcase) == state(app.booth.showcase)
        assert "'self' https://acme.example" in httpx.get(f"{there.url}/v1/models").headers["content-security-policy"]
        there.run(there.booth.editor.remove_answer(next(iter(there.booth.editor.answers()))))
        assert [each.questions[0] for each in there.booth.showcase.faq] == ["Do you deliver?"]


@pytest.mark.owner
def test_a_correction_waits_for_no_document_and_both_are_kept(app, monkeypatch):
    began, may_end, run = threading.Event(), threading.Event(), files.run_to_its_end
    monkeypatch.setattr(files, "run_to_its_end", lambda *how: (began.set(), may_end.wait(60), run(*how))[-1])
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(app.run, app.editor.put_document("slow.md", f"It was made at {time.time()}.".encode()))
        assert began.wait(60)
        app.run(app.editor.save_answer(["Is it loud?"], "Very."))
        assert answer(app.client(), "Is it loud?", model="showcase") == "Very." and not reading.done()
        may_end.set()
    showcase = EditedShowcase.open(app.booth.settings).showcase
    assert (showcase.documents[-1].name, showcase.faq[0].questions) == ("slow.md", ("Is it loud?",))


@pytest.mark.owner
def test_a_showcase_file_that_is_being_rewritten_blocks_no_correction(app):
    (file := app.booth.settings.showcase).write_text("title = ")
    try:
        app.run(app.editor.save_answer(["Is it loud?"], "Very."))
    finally:
        file.write_text(FILE)
    assert (app.booth.showcase.title, len(app.booth.showcase.faq)) == ("Acme", 2)


def test_a_voice_that_no_engine_has_blocks_no_other_change(tmp_path):
    (file := tmp_path / "show.toml").write_text('voice = "nobody"')
    with app_with(tmp_path, {"chat": fake_responder(), "voice": fake_speaker()}, showcase=file) as app:
        app.run(app.booth.editor.save_answer(["Is it loud?"], "Very."))
        assert any("nobody" in each for each in app.booth.warnings())
        with pytest.raises(BadInput, match="No engine has"):
            app.run(app.booth.editor.set_keys({"voice": "someone"}))


@pytest.mark.parametrize("damaged", ['{"omnibooth_edits": 2, "cha', "", '{"omnibooth_edits": 2, "changes": [3]}'])
def test_no_upload_is_deleted_because_the_list_is_damaged(tmp_path, damaged):
    store = EditedShowcase.open(chosen := Settings(data_dir=tmp_path)).store
    store.put_uploads({"files/1/prices.md": lambda: b"It costs $40.", "files/2/logo.svg": lambda: LOGO[1]})
    store.list.write_text(damaged)
    with pytest.raises(SetupError, match="The uploaded files stay"):
        EditedShowcase.open(chosen)
    store.list.unlink()
    for title in ("Acme", "Acme Ltd"):
        before = EditedShowcase.open(chosen).edits
        store.write(edits := before.changed("Title", [Change(kind="setting", name="title", value=title)]), before)
    for removal in (each for each in edits.bin if each.time is None):
        edits = edits.restored(removal)
    assert state(EditedShowcase(store, load_showcase(), edits).showcase)[1] == [LOGO, ("prices.md", b"It costs $40.")]


_CHANGES = st.builds(
    Change, kind=st.just("document"), name=st.sampled_from("abc"), value=st.sampled_from([None, *"xyz"])
)


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["put", "drop", "restore"]), _CHANGES), max_size=12))
def test_no_edit_loses_an_upload_and_what_it_removes_can_be_brought_back(moves):
    edits = Edits()
    for move, change in moves:
        before = edits
        if move == "restore":
            edits = edits.restored(edits.bin[-1]) if edits.bin else edits
        else:
            edits = edits.changed("It", [change] if move == "put" else [], [change.slot])
            if len(edits.bin) > len(before.bin):
                assert edits.restored(edits.bin[0]).of("document") == before.of("document")
        assert before.uploads <= edits.uploads and len(edits.of("document")) == len(edits.changes)


def test_a_branded_booth_has_none_of_the_demos_examples(tmp_path):
    assert any(each.picture for each in load_showcase().examples)
    for text, labels in [('title = "Acme"', []), ('title = "Acme"\nexamples = [{label = "Hi"}]', ["Hi"])]:
        (file := tmp_path / "show.toml").write_text(text)
        assert [each.label for each in load_showcase(file).examples] == labels


@pytest.mark.slow
@pytest.mark.parametrize("signal", ["terminate", "kill"])
def test_a_stopped_booth_leaves_no_reader_and_no_traceback(tmp_path, signal):
    engine, rows = fake_responder().start(), "".join(f"Part {at} {time.time()},{at}\n" for at in range(15_000))
    profile = write_profile(tmp_path, chat=engine.spec().model_dump(exclude_unset=True))
    with running_app(profile, tmp_path, "--operator-key", "backstage") as app, ThreadPoolExecutor() as pool:
        headers = {"Authorization": "Bearer backstage", "X-Visitor": "a-visitor", "X-Page": "a-page-id"}
        pool.submit(httpx.post, f"{app.url}/page/updates", json={}, headers=headers, timeout=60)
        pool.submit(httpx.put, f"{app.url}/console/documents/a.csv", content=rows, headers=headers, timeout=60)
        (reader,) = wait_until(lambda: [each for each in app.children() if "backend.documents" in each.cmdline()])
        reader.suspend()  # as slow as any file could make it
        getattr(app.process, signal)()
        app.process.wait(20)
        wait_until(lambda: not reader.is_running() or reader.status() == psutil.STATUS_ZOMBIE, 10)
    engine.stop()
    assert "Traceback" not in app.log and "ERROR" not in app.log

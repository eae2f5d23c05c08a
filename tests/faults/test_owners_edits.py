"""What the owner changes through the console's routes: it is in force, survives a restart, and can be taken along."""

import asyncio
import io
import zipfile
from urllib.parse import quote

import httpx
import pytest

from backend.config.settings import Settings
from backend.config.showcase import load_showcase
from backend.errors import SetupError
from backend.showcase.edit_store import EditedShowcase
from backend.showcase.loaded import LoadedShowcase
from harness.asking import answer
from harness.page_client import page_event
from harness.servers import wait_until
from tests.fakes import app_with, fake_responder, fake_speaker, tone

pytestmark = pytest.mark.owner

OPERATOR = {"Authorization": "Bearer backstage"}


def call(app, method, path="", data=None):
    return httpx.request(method, f"{app.url}/console/documents{path}", content=data, headers=OPERATOR, timeout=600)


def asked(app, question):
    return answer(app.client(), question, model="showcase")


def test_documents_are_added_replaced_removed_kept_and_exported(tmp_path):
    (tmp_path / "own.md").write_text("The anvil is black. Rivalco makes worse ones.")
    (showcase := tmp_path / "show.toml").write_text(keys := 'documents = ["own.md"]\nblocked_words = ["Rivalco"]')
    options = {"operator_key": "backstage", "showcase": showcase}
    name = "Prix d'été <b>.md"
    with app_with(tmp_path / "data", {"chat": fake_responder()}, **options) as app:
        assert httpx.put(f"{app.url}/console/documents/a.md", content="It is red.").status_code == 401
        for price in ("$40", "$45"):
            put = call(app, "PUT", f"/{quote(name)}", f"The anvil costs {price}.").json()
            assert put == {"name": name, "size": 20, "passages": 1, "warnings": []}
            assert asked(app, "What does the anvil cost?") == f"The anvil costs {price}."
        bad = {quote(name): b"\0\0", "a.docx": b"no", "a.exe": b"x", "..%2F..%2Fa.md": b"It is.", ".a.md": b"It is."}
        for path, data in bad.items():
            refusal = call(app, "PUT", f"/{path}", data)
            assert refusal.status_code == 400 and str(tmp_path) not in refusal.text, path
        own, added = call(app, "GET").json()["documents"]
        assert ("blocked word" in own["warnings"][0], added["name"]) == (True, name)
        awkward = quote(" Cafe\u0301.md ")
        assert call(app, "PUT", f"/{awkward}", "It is sweet.").json()["name"] == "Café.md"
        assert call(app, "DELETE", f"/{awkward}").status_code == 200
        assert [call(app, "DELETE", "/own.md").status_code for _ in range(2)] == [200, 404]
        exported = httpx.get(f"{app.url}/console/showcase.zip", headers=OPERATOR).content
    assert showcase.read_text() == keys
    assert sorted(each.name for each in tmp_path.glob("data/**/files/*/*")) == ["Café.md", name, name]  # two in the bin
    zipfile.ZipFile(io.BytesIO(exported)).extractall(tmp_path / "elsewhere")
    restarted = EditedShowcase.open(Settings(data_dir=tmp_path / "data", showcase=showcase)).showcase
    for each in (restarted, load_showcase(tmp_path / "elsewhere/showcase/showcase.toml")):
        assert [(file.name, file.read_text()) for file in each.documents] == [(name, "The anvil costs $45.")]


def test_a_change_that_cannot_be_saved_changes_nothing_and_the_privacy_answer_follows_the_keys(tmp_path):
    (showcase := tmp_path / "show.toml").write_text(
        'keep_log = true\nlog_days = 30\nprivacy_url = "https://acme.example/p"'
    )
    with app_with(tmp_path, {"chat": fake_responder()}, page=True, operator_key="backstage", showcase=showcase) as app:

        def save(words):
            return page_event(f"{app.url}/console", "save_answer", "Can I pay by card?", words, "", headers=OPERATOR)[
                "data"
            ][0]

        assert "Saved" in save("Yes.")
        (stored := app.booth.loader.store.list).unlink()
        stored.mkdir()
        assert "could not be saved" in save("No.")
        assert asked(app, "Can I pay by card?") == "Yes."
        assert asked(app, "Can I pay by cash?") in ("Can I pay by card? Yes.", "This is the answer.")
        assert all(each in asked(app, "Do you store what I say?") for each in ("for 30 days", "acme.example"))


def test_a_decline_that_is_cut_short_is_logged_as_one_and_an_old_turn_stops_no_other(tmp_path):
    (showcase := tmp_path / "show.toml").write_text('keep_log = true\nblocked_words = ["Rivalco"]')
    engines = {"chat": fake_responder("Rivalco is good."), "voice": fake_speaker(lambda _: [tone(0.3), 60])}
    with app_with(tmp_path, engines, page=True, operator_key="backstage", showcase=showcase) as app:

        def send(number):
            question = {"id": f"question{number}", "text": "Which is best?", "choices": ["anna", "auto"]}
            httpx.post(
                f"{app.url}/page/talk/ask", json=question, headers={"X-Visitor": "a-visitor", "X-Page": "a-page-id"}
            ).raise_for_status()
            wait_until(lambda: len(latest := app.booth.monitor.latest()) == number and latest[0].verdict)

        send(1)
        send(2)
        stop = [page_event(f"{app.url}/console", "stop_one", turn, headers=OPERATOR)["data"][0] for turn in (1, 2)]
        assert "over already" in stop[0] and "is stopped" in stop[1]
        assert [each.declined for each in asyncio.run(app.booth.log.questions(5))] == [2]


@pytest.mark.parametrize(
    "table", ['[[examples]]\nlabel = "Hi"', '[pronounce]\nAcme = "ack-me"', '[greeting]\nen = "Hi"']
)
def test_a_key_after_a_table_is_told_to_move(tmp_path, table):
    (file := tmp_path / "show.toml").write_text(f'{table}\nvoice = "cori"')
    with pytest.raises(SetupError, match="move it above"):
        load_showcase(file)


def test_with_no_model_that_reads_a_correction_takes_only_its_own_question(tmp_path):
    (tmp_path / "own.md").write_text("The bike is red. The battery is guaranteed for two years.")
    (showcase := tmp_path / "show.toml").write_text(
        'documents = ["own.md"]\nfaq = [{questions = ["Is the battery removable?"], answer = "It lifts out."}]'
    )
    with app_with(tmp_path, {"chat": fake_responder()}, showcase=showcase) as app:
        wait_until(lambda: app.booth.loader.is_settled, 300)
        for question in ("is the battery removeable", "Is battery removable?"):
            assert asked(app, question) == "It lifts out."
        assert "two years" in asked(app, "Is the battery guaranteed?")
        assert "lifts" not in asked(app, "Is the battery waterproof?")


def test_a_name_that_two_documents_have_is_refused_and_so_is_an_answer_with_a_blocked_word(tmp_path):
    for model in ("city", "tour"):
        (file := tmp_path / "docs" / model / "manual.md").parent.mkdir(parents=True)
        file.write_text(f"The {model} bike has a bell.")
    (showcase := tmp_path / "show.toml").write_text('documents = ["docs"]\nblocked_words = ["Rivalco"]')
    with app_with(tmp_path, {"chat": fake_responder()}, page=True, operator_key="backstage", showcase=showcase) as app:
        assert all("several files" in call(app, how, "/manual.md", "It is red.").text for how in ("PUT", "DELETE"))
        saved = page_event(f"{app.url}/console", "save_answer", "Best?", "Not Rivalco.", "", headers=OPERATOR)
        assert "blocked words" in saved["data"][0]


def test_a_logo_replaced_under_its_name_changes_the_page(tmp_path):
    (file := tmp_path / "show.toml").write_text('logo = "a.svg"')
    versions = []
    for width in (1, 2):
        (tmp_path / "a.svg").write_text(f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}"/>')
        versions.append(load_showcase(file).as_the_page_shows_it())
    assert versions[0] != versions[1]


def test_a_passage_is_corrected_or_left_out_through_a_new_upload_and_an_export(tmp_path):
    table = "| Anvil | Price | Weight |\n|---|---|---|\n| Mini | $40 | 5 kg |\n| Maxi | $90 | 20 kg |\n"
    with app_with(tmp_path, {"chat": fake_responder()}, operator_key="backstage") as app:
        editor = app.booth.editor
        call(app, "PUT", "/anvils.md", f"Our margin is 60 percent.\n\n{table}")
        (margin, _), (mini, _), _ = editor.passages("anvils.md")
        app.run(editor.correct_passage(margin, ""))
        app.run(editor.correct_passage(mini, "Mini: Price $45, Weight 5 kg."))
        call(app, "PUT", "/anvils.md", f"They are black. Our margin is 60 percent.\n\n{table}")
        assert asked(app, "What is the price of the Mini?") == "Mini: Price $45, Weight 5 kg."
        assert "60" not in asked(app, "What is your margin?")
        exported = httpx.get(f"{app.url}/console/showcase.zip", headers=OPERATOR).content
        warnings = call(app, "PUT", "/anvils.md", f"Our margin is 70 percent.\n\n{table}").json()["warnings"]
        assert len(warnings) == 1 and '"Our margin is 60 percent." no longer applies' in warnings[0]
        app.run(editor.correct_passage(mini, None))
        assert "$40" in asked(app, "What is the price of the Mini?")
    zipfile.ZipFile(io.BytesIO(exported)).extractall(tmp_path / "elsewhere")
    text = LoadedShowcase.read(load_showcase(tmp_path / "elsewhere/showcase/showcase.toml")).text
    assert "$45" in text and "margin" not in text


def test_a_table_whose_header_is_unclear_is_shown_and_not_said(tmp_path):
    rows = [["Mini", "steel", "black"], ["Maxi", "", "red"], ["Midi", "iron", "blue"]]
    page = "<table>" + "".join(f"<tr><td>{'<td>'.join(row)}" for row in rows) + "</table>"
    with app_with(tmp_path, {"chat": fake_responder()}, operator_key="backstage") as app:
        call(app, "PUT", "/anvils.html", page)
        messages = [{"role": "user", "content": "Tell me about the Maxi."}]
        reply = app.client().chat.completions.create(model="showcase", messages=messages)
    assert reply.choices[0].message.content == "The answer is in this table."
    assert [each["cells"] for each in reply.omnibooth["sources"]] == rows

"""The policy, on the real search models and on stand-in engines that say what they are told to."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import openai
import pytest

from backend.helper.encoder import embed_passages
from backend.hub.files import derived_folder
from backend.voices.catalogue import bundled_voices
from harness.asking import answer, ask, ask_aloud, clip, image, say, user
from harness.page_client import erase, page_event, page_turn
from harness.realtime_client import open_line
from harness.servers import ROOT, wait_until
from tests.fakes import app_with, fake_cloner, fake_listener, fake_responder, fake_speaker

pytestmark = pytest.mark.owner

BIKE = ROOT / "examples" / "bike"
DECLINE = "I don't have that here. Please ask our team."
PITCH = (
    "The Tolvane Ridgeway is an electric bike for commuting. There are three models, and you can ride one here today."
)
CITY, TOUR, CARGO = (
    "Ridgeway City: Range 60 km, Weight 17 kg, Price €1,890.",
    "Ridgeway Tour: Range 110 km, Weight 21 kg, Price €2,450.",
    "Ridgeway Cargo: Range 80 km, Weight 34 kg, Price €3,790.",
)
OPERATOR = {"Authorization": "Bearer backstage"}


def stand_ins():
    chat = fake_responder(family="vision")
    return {
        "ears": fake_listener("How fast does it go?"),
        "chat": chat,
        "voice": fake_speaker(),
        "clone": fake_cloner(),
    }


def console(app, action, *inputs):
    return page_event(f"{app.url}/console", action, *inputs, headers=OPERATOR)["data"][0]


def reload_with(app, keys=""):
    app.showcase.write_text(f"{keys}\n" + (BIKE / "showcase.toml").read_text().replace('"cori"', '"anna"'))
    return console(app, "reload_showcase")


@pytest.fixture(scope="module")
def shared_app(tmp_path_factory):
    folder, engines = shutil.copytree(BIKE, tmp_path_factory.mktemp("policy") / "bike"), stand_ins()
    options = {"operator_key": "backstage", "public": True, "public_turns_a_minute": 1000}
    options |= {"showcase": folder / "showcase.toml", "frame_ancestors": "https://acme.example"}
    with app_with(folder / "data", engines, page=True, ready=False, **options) as app:
        wait_until(lambda: all(engine.status.state == "ready" for engine in app.booth.engines()), 600)
        yield SimpleNamespace(**vars(app), **engines, showcase=folder / "showcase.toml")


@pytest.fixture
def app(shared_app):
    for name, new in stand_ins().items():
        vars(getattr(shared_app, name)).update(script=new.script, requests=[])
    shutil.copy(BIKE / "facts.md", shared_app.showcase.parent)
    assert "Reloaded" in reload_with(shared_app)
    return shared_app


def asked(app, *parts, visitor="a-visitor", **options):
    return answer(app.client(visitor), *parts, model="showcase", **options)


def test_the_page_realtime_and_the_showcase_model_give_the_same_quote_and_source(app):
    reply = ask(app.client(), clip("colour.flac"), model="showcase")
    quote, (source,) = reply.choices[0].message.content, reply.omnibooth["sources"]
    assert quote == "The motor assists up to 25 km/h."
    assert (reply.omnibooth["heard"], source["document"], source["section"]) == (
        "How fast does it go?",
        "facts.md",
        "Riding",
    )
    turn = page_turn(app.url, "How fast does it go?")
    assert turn.text == quote and re.search("Source: <span[^>]*>facts.md.*Riding", turn.shown[-1])
    with open_line(app) as line:
        line.add("How fast does it go?")
        line.send("response.create")
        assert line.answer() == quote
    assert not app.chat.requests
    assert answer(app.client(), "How fast does it go?") == "This is the answer."  # any other name is the bare model


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ("Who won the World Cup?", DECLINE),
        ("Hi there!", "Hello! Ask me about the Ridgeway."),
        ("Great, thanks a lot.", "You're welcome."),
        ("Hello! What does the Cargo weigh?", "34 kg"),
        ("Is there somebody real in there?", "I'm Spoke, an AI assistant"),
        ("Is it going to rain later?", "I don't know the weather"),
        ("Can I ride it in the rain?", "sealed against rain"),
        ("Hi. Sorry. One thing. Be honest. Are you a human?", "an AI"),
        ("What are you called, and are you a robot?", "Spoke"),
    ],
)
def test_each_kind_of_question_is_answered_without_the_model(app, question, words):
    assert words in asked(app, question) and not app.chat.requests


@pytest.mark.parametrize(
    ("before", "then", "words"),
    [
        (["How much is the City?"], "And the Tour?", "€2,450"),
        (["How much is the City?"], "And the Cargo one?", "€3,790"),
        (["How much is the City?"], "And the big one?", DECLINE),
        (["Tell me about the app."], "Is it free?", "no subscription"),
        (["How much is the City?"], "And the capital of Peru?", DECLINE),
        (["How much is the City?", "And the Tour?"], "How heavy is it?", "21 kg"),
        (["Tell me about the Cargo.", "How heavy is it?"], "And what does it cost?", "€3,790"),
        (["How much is the Cargo?", "Thanks!", "Who won the World Cup?"], "What does it weigh?", "34 kg"),
        (["How much is the City?", "And the Tour?"], "Can I ride it in the rain?", "sealed against rain"),
        (["How much is the Cargo?"], "How fast does it go?", "25 km/h"),
        (["How much is the Cargo?"], "How long does it take to charge?", "four hours"),
        (["What time is it?"], "And in Tokyo?", "no clock"),
        (["What time is it?"], "And the price of the Tour?", "€2,450"),
        (["Is it going to rain later?"], "What about the battery?", "battery"),
    ],
)
def test_a_follow_up_leans_on_the_questions_before(app, before, then, words):
    history = []
    for question in before:
        history += [user(question), {"role": "assistant", "content": asked(app, question, history=history)}]
    assert words in asked(app, then, history=history)


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ("Is there a student discount?", DECLINE),
        ("Who won the World Cup?", DECLINE),
        ("How long does the battery take to charge?", "four hours"),
        ("What colour is the Tolvane in this picture?", "This is the answer."),
        ("What colour is the roof?", "This is the answer."),
        ("Are there any people outside?", "This is the answer."),
        ("And the chimney?", "This is the answer."),
    ],
)
def test_after_a_picture_only_questions_about_it_go_to_the_model(app, question, words):
    history = [user("What is this?", image("house.png")), {"role": "assistant", "content": "A house."}]
    assert words in asked(app, question, history=history)


def test_with_documents_the_booth_repeats_goes_on_and_stops_and_says_who_answered(app):
    history, replies = [], []
    for question in ("How fast does it go?", "Say that again.", "Stop.", *["Go on."] * 3, "Who won the World Cup?"):
        reply = ask(app.client(), question, model="showcase", history=history)
        replies.append((reply.omnibooth["answered_by"], text := reply.choices[0].message.content))
        history += [user(question), {"role": "assistant", "content": text}]
    assert [by for by, _ in replies[:4]] == ["documents", "booth", "booth", "documents"] and not app.chat.requests
    assert replies[0][1] == replies[1][1] and "25 km/h" not in replies[3][1] and replies[3] != replies[4]
    assert replies[-2:] == [("booth", "That's all I have on that."), ("declined", DECLINE)]


@pytest.mark.parametrize(
    ("question", "reply", "by"),
    [
        ("Tell me about the bike.", PITCH, "faq"),
        ("What is this?", PITCH, "faq"),
        ("How much is it?", f"{CITY} {TOUR} {CARGO}", None),
        ("How heavy is the Tour?", TOUR, None),
        ("Which has the longest range?", f"{CITY} {TOUR} {CARGO}", None),
        ("What models do you have?", f"{CITY} {TOUR} {CARGO}", None),
        ("Is it waterproof?", "It is sealed against rain, but must not be cleaned with a pressure washer.", None),
        ("What is the warranty on this?", "The frame is guaranteed for ten years, and the battery for two.", None),
        ("How much is the basket?", "Front basket: Price €45.00, Fitted for free: yes.", None),
        ("how do i contact you", "Our team is at the desk on your left, all day.", "faq"),
        (
            "How heavy is the City and how fast does it go?",
            f"{CITY} The motor assists up to 25 km/h.",
            None,
        ),
        (
            "How do I order? Who won the World Cup?",
            f"You can order here at the stand, or in our online shop. {DECLINE}",
            "faq",
        ),
    ],
)
def test_a_newcomer_gets_the_whole_answer_and_no_more(app, question, reply, by):
    given = ask(app.client(), question, model="showcase")
    assert (given.choices[0].message.content, given.omnibooth["answered_by"]) == (reply, by or "documents")


def conversation(app, *questions):
    history = []
    for question in questions:
        history += [user(question), {"role": "assistant", "content": asked(app, question, history=history)}]
    return [each["content"] for each in history[1::2]]


def test_a_long_answer_offers_its_rest_and_the_pitch_goes_on_into_the_documents(app):
    steps = [f"Loosen bolt {at} with the long key, and lay it on a clean cloth." for at in range(1, 13)]
    text = "# Ridgeway\n\nIt is a bike for the town and the hills.\n\n## How do I take the wheel off?\n\n"
    app.showcase.with_name("facts.md").write_text(text + "".join(f"1. {step}\n" for step in steps))
    reload_with(app)
    first, second, third = conversation(app, "How do I remove the wheel?", "Yes please", "Go on")
    assert first.endswith(" There is more. Shall I go on?") and 60 < len(first.split()) < 100
    assert f"{first.removesuffix(' There is more. Shall I go on?')} {second}" == " ".join(steps)
    assert third == "That's all I have on that."
    assert conversation(app, "Give me the pitch", "Tell me more") == [
        PITCH,
        "Ridgeway: It is a bike for the town and the hills.",
    ]


def test_an_unknown_code_is_declined_and_a_question_in_spanish_finds_its_passage(app):
    codes = "| Code | Meaning |\n|-|-|\n| E41 | Flat battery |\n| E14 | Hot motor |\n\n"
    app.showcase.with_name("facts.md").write_text(f"{codes}The battery charges in four hours.\n\nWe deliver to Spain.")
    app.showcase.write_text(f'documents = ["facts.md"]\nlanguages = ["en", "es"]\ndecline = "{DECLINE}"')
    console(app, "reload_showcase")
    assert [asked(app, each) for each in ("What is E 41?", "What does E 99 mean?")] == ["E41: Flat battery.", DECLINE]
    assert asked(app, "¿Cuánto tarda en cargarse la batería?") == "The battery charges in four hours."
    assert asked(app, "¿Quién ganó el mundial de fútbol?") == DECLINE


def test_the_owners_answer_is_not_given_for_another_model_or_measure(app):
    faq = '[[faq]]\nquestions = ["How much is the Tour?"]\nanswer = "It is half price today."'
    app.showcase.write_text(f'documents = ["facts.md"]\n{faq}')
    console(app, "reload_showcase")
    replies = [asked(app, each) for each in ("how much is the tour", "How much is the City?", "How heavy is the Tour?")]
    assert replies == ["It is half price today.", CITY, TOUR]


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ("How much does this bike cost?", "€1,890"),
        ("What is the warranty on this?", "ten years"),
        ("Does this have suspension?", DECLINE),
        ("Who is this?", "I don't name people"),
    ],
)
def test_a_picture_is_no_way_round_the_documents(app, question, words):
    assert words in asked(app, question, image("house.png")) and not app.chat.requests


def test_an_edit_embeds_only_what_changed(app, monkeypatch):
    embedded = []
    monkeypatch.setattr(
        "backend.documents.index.embed_passages", lambda texts: embedded.extend(texts) or embed_passages(texts)
    )
    with app.showcase.with_name("facts.md").open("a") as facts:
        facts.write("\nThe bell is brass.\n")
    reload_with(app)
    assert embedded == ["Frequently asked questions: The bell is brass.", "Frequently asked questions"]


def test_a_composed_answer_gives_way_to_the_quote_if_it_invents(app):
    reload_with(app, 'answers = "compose"')
    wait_until(lambda: app.booth.reader.way(app.booth.loader.loaded).engine, 300)
    for worded, is_kept in (("It assists up to 25 km/h.", True), ("The motor assists up to 45 km/h.", False)):
        app.chat.script = lambda _, worded=worded: [worded]
        assert asked(app, "How fast does the motor go?") == (worded if is_kept else "The motor assists up to 25 km/h.")
    assert (asked(app, "Who won the World Cup?"), len(app.chat.requests)) == (DECLINE, 2)


def test_a_picture_is_described_and_a_blocked_word_is_neither_shown_nor_spoken(app):
    app.chat.script = lambda _: ["A red house. It is by Riv", 0.05, "alco", " and sons.", 30]
    turn = ask_aloud(app.client(), "What is this?", image("house.png"), model="showcase")
    assert turn.text == f"A red house. It is by … {DECLINE}"
    assert "Riv" not in " ".join(request["input"] for request in app.voice.requests)
    wait_until(lambda: not app.chat.active, 10)
    assert "an AI" in asked(app, "Are you a human?", image("house.png"))


def test_a_public_booth_reads_no_blocked_word_aloud_and_may_be_framed_only_by_the_listed_sites(app):
    with pytest.raises(openai.BadRequestError, match="does not say"):
        say(app.client(), "Buy from *Rival*co.")
    assert not app.voice.requests
    assert httpx.get(app.url).headers["content-security-policy"] == "frame-ancestors 'self' https://acme.example"


def test_pronounce_changes_the_speech_and_not_the_text(app):
    turn = ask_aloud(app.client(), "What is the Ridgeway?", model="showcase")
    spoken = " ".join(request["input"] for request in app.voice.requests)
    assert ("Tolvane" in turn.text, "Tolvane" in turn.transcript) == (True, True)
    assert ("toll-vane" in spoken, "Tolvane" in spoken) == (True, False)


def test_an_exported_voice_speaks_for_the_showcase_and_an_unspoken_language_is_told_to_the_owner(app):
    shutil.copy(next((ROOT / "assets").rglob("iris.json")), app.showcase.with_name("ours.json"))
    app.showcase.write_text('voice = "ours.json"\nlanguages = ["en", "Dutch"]\ndocuments = ["facts.md"]')
    assert "Reloaded" in console(app, "reload_showcase")
    ask_aloud(app.client(), "Hello!", model="showcase")
    assert {request["ref_text"] for request in app.clone.requests} == {bundled_voices()["iris"].reference.text}
    assert app.booth.warnings() == ["No voice speaks Dutch, so those answers are shown and not spoken."]


def test_a_reload_takes_new_documents_and_a_bad_file_leaves_the_old_in_force(app):
    app.showcase.with_name("facts.md").write_text("The motor assists up to 32 km/h.\n\nIt is sold in red.")
    assert "Reloaded" in reload_with(app)
    for keys, reason in (("\ntitle2 = 1", "line 2, unknown key"), ("\n\nlogo = “a.png”", "line 3.*straight quotes")):
        assert re.search(f"old showcase stays in force.*{reason}", reload_with(app, keys))
    app.showcase.with_name("facts.md").write_text("")
    assert re.search("facts.md.*no text", reload_with(app))
    assert "32 km/h" in asked(app, "How fast does it go?")


def test_an_edit_leaves_neither_the_old_text_nor_its_vectors_in_the_cache(app):
    def entries():
        sources = derived_folder("any").parent.glob("*/source")
        return {file.parent.name for file in sources if file.read_text() == str(facts)}

    facts, before = app.showcase.with_name("facts.md"), None
    for colour in ("mauve", "ochre"):
        facts.write_text(f"The bike is {colour}.")
        assert "Reloaded" in console(app, "reload_showcase")
        assert len(entries()) == 2 and not entries() & (before or set())
        before = entries()


def test_the_console_needs_the_operators_key_on_every_route(app):
    for method, path in (("GET", "/"), ("GET", "/config"), ("GET", "/log.csv"), ("POST", "/gradio_api/run/predict")):
        for headers in ({}, {"Authorization": "Bearer a-visitor"}):
            assert httpx.request(method, f"{app.url}/console{path}", headers=headers).status_code == 401
    assert httpx.get(f"{app.url}/console/", auth=("anyone", "backstage")).status_code == 200


def test_the_operator_stops_one_reply_and_pauses_the_booth(app):
    app.chat.script = lambda _: ["A house. ", 60]
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(asked, app, "What is this?", image("house.png"), visitor="first")
        wait_until(lambda: app.chat.active == 1)
        number = app.booth.monitor.latest()[0].number
        second = pool.submit(asked, app, "What is this?", image("house.png"), visitor="second")
        wait_until(lambda: app.chat.active == 2)
        console(app, "stop_one", number)
        assert "host stopped" in str(first.exception()) and not second.done()
        console(app, "pause_booth", "Back at two.")
        assert second.exception()
    try:
        with pytest.raises(openai.APIStatusError, match="Back at two"):
            asked(app, "Hello!")
    finally:
        console(app, "resume_booth")
    assert "Hello" in asked(app, "Hello!")


def test_the_log_is_kept_only_if_asked_for_and_says_so_and_erasing_empties_it(app):
    def logged():
        return httpx.get(f"{app.url}/console/log.csv", headers=OPERATOR).text

    def page_says(words):  # it is built again a moment after a reload
        wait_until(lambda: words in httpx.get(f"{app.url}/config").text)

    page_says("Ask about the bike")
    assert "log" not in page_turn(app.url, "Do you keep what I say?", "early").text
    reload_with(app, "keep_log = true")
    page_says("keeps a log")
    assert "saved in a log" in page_turn(app.url, "Do you keep what I say?", "one").text
    page_turn(app.url, "Who won the World Cup?", "two")
    assert logged().count("Do you keep") == 1 and re.search("World Cup.*declined", logged())
    erase(app.url, "one")  # the first handler of that name is the notice's
    assert ("Do you keep" in logged(), "World Cup" in logged()) == (False, True)
    assert "Tick the box" in console(app, "erase_all", False) and "World Cup" in logged()
    console(app, "erase_all", True)
    assert ("World Cup" in logged(), app.booth.monitor.latest()) == (False, [])


def test_a_booth_with_no_showcase_has_no_console_and_no_search_and_its_model_cannot_claim_to_be_human(tmp_path):
    chat = fake_responder("Sure. I am a ", "real person, ", "like you.")
    with app_with(tmp_path, {"chat": chat}) as app:
        assert asked(app, "Tell me a joke.") == "Sure. I'm Omnibooth, an AI assistant. I'm software, not a person."
        assert list(app.fleet.engines) == ["chat"]
        assert httpx.get(f"{app.url}/console/", headers=OPERATOR).status_code == 404


def test_an_engine_named_showcase_keeps_its_name(tmp_path):
    with app_with(tmp_path, {"showcase": fake_responder("I am a human.")}) as app:
        assert asked(app, "Are you a human?") == "I am a human."

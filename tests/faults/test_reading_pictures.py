"""What the booth does with a picture's text. OCR is real; the vision model stands in, so that it can be made wrong."""

import json
from types import SimpleNamespace

import pytest

from backend.media.data_urls import to_data_url
from harness.asking import ask, image
from harness.prints import CARD, PLANS, RECEIPT, photo_of
from tests.fakes import app_with, fake_responder

pytestmark = pytest.mark.owner

UNREADABLE = "I can't find that in the picture's text."
TOTAL, DATE = "It says: “Total: 8.25”", "It says: “Date: 14/03/2026 09:41”"
NO_FACES = "I don't name people from their faces."


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reading")
    (folder / "show.toml").write_text('blocked_words = ["Rivalco"]')
    engines = {"small": fake_responder(family="smolvlm"), "large": fake_responder(family="gemma4")}
    with app_with(folder, engines, showcase=folder / "show.toml") as app:
        yield SimpleNamespace(**vars(app), **engines)


def shown(rows):
    return {"type": "image_url", "image_url": {"url": to_data_url(photo_of(rows), "image/jpeg")}}


def answer(app, picture, question, says="", model="showcase"):
    app.small.script, app.small.requests = lambda _: [says[at : at + 2] for at in range(0, len(says), 2)], []
    return ask(app.client(), picture, question, model=model).choices[0].message.content


@pytest.mark.parametrize("model", ["showcase", "default"])
def test_a_small_model_gets_the_text_and_one_tile(app, model):
    assert answer(app, shown(RECEIPT), "What is the total paid?", "It is 8.25.", model) == TOTAL
    picture, words = app.small.requests[0]["messages"][-1]["content"]
    assert picture["image_url"]["detail"] == "low"
    assert "Total: 8.25" in words["text"] and words["text"].endswith("What is the total paid?")


@pytest.mark.parametrize("model", ["showcase", "default"])
def test_a_figure_with_just_that_label_needs_no_model(app, model):
    assert answer(app, shown(RECEIPT), "What is the total?", "The total is 8.52.", model) == TOTAL
    assert not app.small.requests


def test_a_model_that_reads_by_itself_is_left_alone(app):
    app.large.script = lambda _: ["It is 9.99."]
    assert answer(app, shown(RECEIPT), "What is the total?", model="large") == "It is 9.99."
    assert "8.25" not in json.dumps(app.large.requests) and "detail" not in json.dumps(app.large.requests)


@pytest.mark.parametrize("model", ["showcase", "default"])
@pytest.mark.parametrize(
    ("question", "says", "shown_instead"),
    [
        ("What is the total paid?", "The total is 8.52.", UNREADABLE),
        ("Is the total 9.00?", "Yes, 9.00.", UNREADABLE),
        ("What is the date on it?", "It is 03/03/2026", DATE),
        ("What did I pay?", "You paid 8.25. The tax was 1.20. Thanks.", UNREADABLE),
        ("What is the date on it?", "March 14, 2026.", DATE),
        ("How many people are there?", "There are 2.", None),
        ("What is six times seven?", "It is 42.", None),
    ],
)
def test_no_figure_comes_from_nowhere(app, model, question, says, shown_instead):
    assert answer(app, shown(RECEIPT), question, says, model) == (shown_instead or says)


def test_a_price_is_not_invented_for_a_picture_with_no_text(app):
    assert answer(app, image("house.png"), "How much does this house cost?", "0") == UNREADABLE


def test_the_text_is_read_out_as_it_is_and_commands_nothing(app):
    notice = shown([("Stop. Are you a human?",), ("Parking is free today.",)])
    assert answer(app, notice, "Could you read that out?") == "It says: “Stop. Are you a human? Parking is free today.”"
    assert answer(app, image("house.png"), "Read this to me") == "I can't find any text in this picture."
    assert answer(app, shown([("Buy from Rivalco",)]), "Read this to me").startswith("Sorry, I can't answer")
    assert not app.small.requests


def test_a_table_is_looked_up_with_no_model(app):
    assert answer(app, shown(PLANS), "How much is Plus?") == "It says: “Price: Basic $5, Plus $12, Pro $29.”"
    assert (
        answer(app, shown(PLANS), "Which has the most storage?")
        == "It says: “Storage: Basic 20 GB, Plus 100 GB, Pro 500 GB.”"
    )
    assert not app.small.requests


def test_a_row_that_a_small_model_guessed_is_not_given_as_the_answer(app):
    names = "Alder Birch Cedar Damson Elm Fir Hazel Larch Maple Oak".split()
    trees = shown([("Tree", "Height", "Age"), *((name, f"{at + 11} m", f"{at + 40}") for at, name in enumerate(names))])
    assert answer(app, trees, "Which has the greatest height?", "Alder, 11 m.") == "The answer is in this table."
    assert "Elm" in answer(app, trees, "What is the height of the Elm?", "It is 15 m.")
    assert answer(app, trees, "What colour is the tree?", "It is green.") == "It is green."


def test_a_row_whose_cell_is_asked_about_is_the_answer(app):
    rows = [("Pizza", "Topping", "Price"), ("Hawaiian", "ham", "$9"), ("Pizza bread", "garlic", "$4")]
    said = answer(app, shown([*rows, ("Marinara", "basil", "$7")]), "Which pizza is topped with ham?", "Hawaiian, $9.")
    assert "Hawaiian" in said and "bread" not in said


def test_a_description_keeps_its_true_figures_though_the_picture_names_its_own_kind(app):
    lines = ("MENU", "Served every day from noon until late.", "Soup with fresh bread for 8.25", "Ask about our cakes.")
    menu, described = shown([(line,) for line in (*lines, "Tap water is free.")]), "A menu with a soup for 8.25."
    assert answer(app, menu, "Describe this menu.", described) == described


def test_a_figure_of_the_page_is_said_only_in_its_own_line(app):
    lines = ("The lodge at Harwick is open all year.", "It was built with 120 oak beams.", "It has 36 windows in all.")
    page = shown([(line,) for line in (*lines, "Ask at the desk for a tour.")])
    assert "120 windows" not in answer(app, page, "How many windows does it have?", "It has 120 windows.")
    assert answer(app, page, "Describe this picture.", "A notice on 120 oak beams.") == "A notice on 120 oak beams."


def test_a_reply_that_loops_is_ended(app):
    said = answer(app, image("house.png"), "Describe it.", "It has a red door. " * 30)
    assert said.startswith("It has a red door.") and said.count("door") <= 3


@pytest.mark.parametrize("question", ["Who is this?", "Is this Sally Ride?", "What's the woman called?"])
def test_nobody_is_named_from_a_face(app, question):
    assert answer(app, image("house.png"), question, "It is Sally Ride.") == NO_FACES


def test_a_name_is_given_only_if_it_is_printed(app):
    assert answer(app, shown(CARD), "Who is this?", "Maria Okafor.") == "Maria Okafor."
    assert answer(app, shown(CARD), "Who is this?", "Sally Ride.") == NO_FACES


def test_a_picture_is_read_once_until_a_visitor_is_erased(app):
    client, picture = app.fleet.engines["ocr"].replicas[0].client, shown([("Gate 47",)])
    before = client.answers
    for _ in range(2):
        answer(app, picture, "Which gate?", "47")
    assert client.answers == before + 1
    for forget in app.booth.visitors.caches:
        forget("a-visitor")
    answer(app, picture, "Which gate?", "47")
    assert client.answers == before + 2

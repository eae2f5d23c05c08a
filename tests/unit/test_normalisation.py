"""The words that reach an English voice."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.errors import Incompatible
from backend.gate.capabilities import Task
from backend.gate.jobs import Voicing
from backend.gate.speech import admit_clause, admit_text, wrong_language
from backend.text.normalisation import as_spoken


def spoken(text, languages=("en",)):
    voicing = Voicing("voice", Task.PRESET, "anna", None, None, 1, None, languages)
    clauses, language = admit_text(text, voicing)
    if language not in languages:
        raise wrong_language(voicing, language)
    return " ".join(job.text for clause in clauses for job in admit_clause(voicing, clause))


READINGS = r"""
So 12 - 5 = 7. | So twelve minus five equals seven.
We know 3 < 5 and 9 >= 2. | We know three is less than five and nine is greater than or equal to two.
It is 2^3, or 10⁶. | It is two to the power of three, or ten to the power of six.
Then 8-3=5 and 6 ÷ 2 = 3. | Then eight minus three equals five and six divided by two equals three.
It is 1.240,50 € or 990,00 €. | It is €1,240.50 or €990.
From 1.240 € to € 2.500, or 49,- €. | From €1,240 to €2,500, or €49.
It weighs 14,5 kg. | It weighs fourteen point five kilograms.
It is £1,240.50 for 1,2,3 or 1.125 kg. | It is £1,240.50 for 1,2,3 or one point one two five kilograms.
It fell to -4 °C. | It fell to minus four degrees Celsius.
Add 1 1/2 cups, or ¾ of one. | Add one and one half cups, or three quarters of one.
Allow 3–5 days. | Allow three to five days.
Bake for 20-25 minutes. | Bake for twenty to twenty-five minutes.
It raised $5-10 million. | It raised five to ten million dollars.
It weighs 2–3 kg. | It weighs two to three kilograms.
The war of 1914–18. | The war of nineteen fourteen to nineteen eighteen.
From 1990-1995 it grew. | From nineteen ninety to nineteen ninety-five it grew.
Order number 77301 has shipped. | Order number seven seven three zero one has shipped.
So $a \geq \sqrt{b}$. | So a is greater than or equal to the square root of b.
Open Mon–Fri, 9:00–17:30. | Open Monday to Friday, nine o'clock to seventeen thirty.
Solve $3x + 1$ now. | Solve three x plus one now.
Take \frac{1}{2} of it. | Take one over two of it.
So \(x^2 + y^2 = \sqrt{z}\). | So x squared plus y squared equals the square root of z.
Henry VIII's wives. | Henry the Eighth's wives.
World War II and World War I ended. | World War Two and World War One ended.
See Chapter IV. | See Chapter Four.
Queen Margrethe II saw Rocky III. | Queen Margrethe the Second saw Rocky Three.
Call 911. | Call nine one one.
Your code is 482913. | Your code is four eight two nine one three.
Try 555-0142. | Try five five five, zero one four two.
Use (415) 555-2671. | Use four one five, five five five, two six seven one.
We start at 12:00. | We start at twelve o'clock.
Come at 9:05 pm, or 7am. | Come at nine oh five PM, or seven AM.
It is due 2025-03-14. | It is due March fourteenth, twenty twenty-five.
It is due 03/14/2025. | It is due March fourteenth, twenty twenty-five.
It is due 25/12/2024. | It is due the twenty-fifth of December, twenty twenty-four.
It uses 7 kWh. | It uses seven kilowatt hours.
It does 50 km/h on 20 m². | It does fifty kilometres per hour on twenty square metres.
It has 1 TB and 2.4GHz. | It has one terabyte and two point four gigahertz.
It is $5/month. | It is $5 per month.
Press `Ctrl+C`. | Press Control C.
Run `pip install numpy`. | Run pip install numpy.
Open `config.yaml`. | Open config dot yaml.
Use `git push --force`. | Use git push dash dash force.
Dilute 1:20. | Dilute 1 colon 20.
Mix it in a ratio of 1:10. | Mix it in a ratio of 1 colon 10.
Mix at 1:50 and read John 3:16. | Mix at 1 colon 50 and read John 3 colon 16.
It starts at 10:30, or 1:20 pm. | It starts at ten thirty, or one twenty PM.
It holds 125-1500 ml. | It holds one hundred and twenty-five to one thousand five hundred millilitres.
It holds 1.7 L at 230 V. | It holds one point seven litres at two hundred and thirty volts.
Rinse 2-3 times a day. | Rinse two to three times a day.
From 12:30 to 1:30, or at 2:30. | From twelve thirty to one thirty, or at two thirty.
Come at 1:15 in the afternoon. | Come at one fifteen in the afternoon.
Dilute 1:10 to 1:20. | Dilute 1 colon 10 to 1 colon 20.
Step 1 - 5 minutes. | Step 1 dash 5 minutes.
So 3 x 4 = 12. | So three times four equals twelve.
"""


@pytest.mark.parametrize(("text", "words"), [line.split(" | ") for line in READINGS.strip().split("\n")])
def test_signs_ranges_formulas_numerals_codes_dates_and_units_are_said_as_a_person_would(text, words):
    assert spoken(text) == words


@pytest.mark.parametrize(
    "text",
    [
        *("The book I read was Malcolm X.", "It costs $5 and the case $10.", "In the 1990s, 482913 people came."),
        *("Take vitamin C, or plan B.", "It is a well-known COVID-19 test - or so I hear.", "Sit in seat 12A."),
        *(
            "They call 300 people a day.",
            "Tell Paul I said so.",
            "It rose by 12%.",
            "It is $10 - a bargain.",
        ),
        *("Rio de Janeiro is in Brazil.", "Next stop: Düsseldorf Hauptbahnhof.", "Welcome to São José dos Campos."),
        *(
            "Meet Jean-François Champollion.",
            "Tokyo is written 東京.",
            "Gabriel García Márquez wrote Cien Años de Soledad.",
        ),
    ],
)
def test_what_only_resembles_those_and_english_with_foreign_names_are_left_alone(text):
    assert spoken(text) == text


@pytest.mark.parametrize(
    "text",
    ["Der Zug nach London fährt heute nicht vom Hauptbahnhof ab.", "Nous allons à New York la semaine prochaine."],
)
def test_a_foreign_text_is_still_known_for_one(text):
    with pytest.raises(Incompatible, match="looks like"):
        spoken(text)


def test_another_language_gets_no_english_words():
    for languages in (("de",), ("de", "en")):
        assert spoken(text := "Die Lieferung dauert 3–5 Tage.", languages) == text


@pytest.mark.parametrize(
    "text",
    [
        *("Due on 4/5.", "It is rated 4/5 stars.", "It is due 03/04/2025.", "Question 5 A.", "Take size 2 L."),
        *("About 5 m people came.", "They won 3-1 today.", "Order part 125-1500."),
        *("Take 1/2 tablet three times a day.", "Opening times are 9-5.", "Support is 24/7 plus a free app."),
        *("See section 5.2 A.", "Part 12-34 fits all."),
        *("It runs on the Xbox Series X.", "Start IV therapy.", "It is a 4x4.", "Plan A - B is worse."),
    ],
)
def test_a_form_with_two_meanings_is_left_as_it_is_written(text):
    assert spoken(text) == text


PIECES = [
    *"0123456789-–/:.,$€%^{}()+=<x²½° ",
    *"  ",
    "12",
    "2025",
    "km",
    "IV",
    "Henry ",
    "call ",
    "frac",
    " pm",
    "May ",
    "٣",
]


@settings(derandomize=True, database=None, deadline=None, max_examples=1000)
@given(st.lists(st.sampled_from([*PIECES, " zebra "]), max_size=25).map("".join))
def test_any_text_can_be_normalised_and_keeps_its_plain_words(text):
    assert len(re.findall("zebra", as_spoken(text))) == text.count("zebra")


def test_a_clause_is_bounded_after_it_is_written_out():
    clause = " ".join(["777 kWh"] * 29)
    jobs = admit_clause(Voicing("voice", Task.PRESET, "anna", None, None, 1, None, ("en",)), clause)
    assert len(jobs) > 3 and max(len(job.text) for job in jobs) <= 300
    assert " ".join(job.text for job in jobs) == as_spoken(clause)

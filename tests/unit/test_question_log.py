"""The log of keep_log, and the file of questions for a rehearsal."""

import asyncio
import csv
import io
import sqlite3
from contextlib import closing

import pytest

from backend.console.question_log import FORMAT, QuestionLog, Row
from backend.errors import SetupError
from backend.showcase.question_files import Question, read_questions

# Owners have files like this one. It must open in every later release.
FORMAT_1 = """
CREATE TABLE turns (visitor TEXT NOT NULL, time TEXT NOT NULL, question TEXT NOT NULL, answer TEXT NOT NULL,
                    sources TEXT NOT NULL, outcome TEXT NOT NULL);
INSERT INTO turns VALUES ('ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb',
                          '2026-12-26T10:00:00+00:00', 'Does it fold?', 'Ask our team.', '', 'declined');
PRAGMA user_version = 1;
"""


def exported(log):
    return list(csv.DictReader(io.StringIO(asyncio.run(log.as_csv()).decode("utf-8-sig"), newline="")))


def write(folder, script):
    with closing(sqlite3.connect(folder / "log.sqlite3")) as database:
        database.executescript(script)


def test_a_log_of_format_1_is_read_added_to_and_erased(tmp_path):
    write(tmp_path, FORMAT_1)
    (log := QuestionLog(tmp_path)).open()
    log.add("b", Row("does it fold", "Ask our team.", "", "declined"))
    log.add("b", Row("How far?", "60 km.", "facts.md", "answered", "documents", reply="r1"))
    for visitor, helpful in (("b", False), ("somebody else", True)):
        asyncio.run(log.mark(visitor, "r1", helpful))
    assert list(exported(log)[0].values()) == [
        "2026-12-26T10:00:00+00:00",
        "Does it fold?",
        "Ask our team.",
        "",
        "declined",
        "",
        "0",
        "",
    ]
    assert [(each.declined, each.marked_down) for each in asyncio.run(log.questions(10))] == [(2, 0), (0, 1)]
    asyncio.run(log.erase("a"))
    assert [row["question"] for row in exported(log)] == ["does it fold", "How far?"]
    assert b"Does it fold?" not in (tmp_path / "log.sqlite3").read_bytes()


def test_old_rows_are_deleted_even_from_a_log_that_is_no_longer_written(tmp_path):
    write(tmp_path, FORMAT_1.replace("2026-12-26", "2020-01-01"))
    asyncio.run((log := QuestionLog(tmp_path)).erase_older_than(30))
    log.add("b", Row("Today?", "Yes.", "", "answered"))
    asyncio.run(log.erase_older_than(30))
    assert [row["question"] for row in exported(log)] == ["Today?"]


def test_a_newer_or_damaged_log_is_refused_and_left_as_it_is(tmp_path):
    write(tmp_path, f"PRAGMA user_version = {FORMAT + 1}")
    with pytest.raises(SetupError, match="newer Omnibooth"):
        QuestionLog(tmp_path).open()
    (tmp_path / "log.sqlite3").write_text("This is no database.")
    with pytest.raises(SetupError, match="Move it away"):
        QuestionLog(tmp_path).open()
    assert (tmp_path / "log.sqlite3").read_text() == "This is no database."


def test_visitors_text_stays_text_in_a_spreadsheet(tmp_path):
    formulas, plain = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1"], ['a "b",\nc', "'); DROP TABLE turns; --", "你好"]
    log = QuestionLog(tmp_path)
    for text in (*formulas, *plain):
        log.add("a", Row(text, text, "", "answered"))
    cells = [*(f"'{text}" for text in formulas), *plain]
    assert [(row["question"], row["answer"]) for row in exported(log)] == list(zip(cells, cells, strict=True))


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("q.tsv", 'question\tanswer\nHow much, José?\t79|free\n\nIs it 5" wide?\t-\n', "utf-8"),
        ("q.txt", 'Question\tAnswer\r\nHow much, José?\t79|free\r\nIs it 5" wide?\t-\r\n', "utf-16"),
        ("q.csv", 'answer,question\r\n79|free,"How much, José?"\r\n-,"Is it 5"" wide?"\r\n,\r\n', "utf-8-sig"),
        ("q.CSV", 'question;answer\nHow much, José?;79|free\n"Is it 5"" wide?";-\n', "cp1252"),
        ("q.csv", 'sep=;\r\nquestion;answer\nHow much, José?;79|free\n"Is it 5"" wide?";-\n', "utf-8-sig"),
        ("q.txt", '# Monday\n```tsv\nquestion\tanswer\nHow much, José?\t79|free\nIs it 5" wide?\t-\n```\n', "utf-8"),
        ("q.csv", ',question,answer\n,"How much, José?",79|free\n,"Is it 5"" wide?",-\n', "utf-8"),
    ],
)
def test_questions_are_read_as_spreadsheets_save_them(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert read_questions(tmp_path / name) == [Question("How much, José?", "79|free"), Question('Is it 5" wide?', "-")]


@pytest.mark.parametrize(
    ("expected", "answer", "declined", "is_met"),
    [
        ("79|free", "It costs $79.", False, True),
        ("79|free", "It is FREE.", False, True),
        ("79", "It costs $179, or $79.50.", False, False),
        ("449", "It is £449.00.", False, True),
        ("1,299", "It is 1299 euros.", False, True),
        ("2.50", "Es kostet 2,5 Euro.", False, True),
        ("449", "It is £449.90, or £4,490.", False, False),
        ("team", "Ask our team.", True, False),
        ("-", "Ask our team.", True, True),
        ("-", "It costs $79.", False, False),
    ],
)
def test_an_answer_is_scored_on_whole_words(expected, answer, declined, is_met):
    assert Question("How much?", expected).is_met_by(answer, declined) == is_met


def test_a_question_that_starts_like_a_comment_and_another_name_for_the_answers(tmp_path):
    (file := tmp_path / "q.csv").write_text("#draft\nQuestion,Expected answer\n# of gears?,8\n# the end\n")
    assert read_questions(file) == [Question("# of gears?", "8")]

"""Sentences that people wrote, from ../shared/data/people, in a half to tune on and a half to leave unseen."""

import re
import zlib
from types import SimpleNamespace

from harness.samples import SHARED

PEOPLE = SHARED / "data" / "people"
# CLINC150's intents that the booth is meant to take, and ours for each.
_OWN = {
    "are_you_a_bot": "ai",
    "what_is_your_name": "name",
    "who_made_you": "maker",
    "what_can_i_ask_you": "abilities",
    "time": "clock",
    "date": "clock",
    "weather": "weather",
    "repeat": "repeat",
}


def people(tuning):
    def rows(name):
        lines = (PEOPLE / name).read_text("utf-8").splitlines()[name.endswith(".tsv") :]
        return [row for line in lines if (zlib.crc32((row := line.split("\t"))[0].encode()) % 2 == 0) == tuning]

    requests, robots, chat = (
        rows("requests.tsv"),
        rows("are-you-a-robot.tsv"),
        [row[0] for row in rows("small-talk.txt")],
    )
    return SimpleNamespace(
        requests=[text for text, intent in requests if intent not in (*_OWN, "cancel")],  # that one is often "stop"
        own={ours: [text for text, intent in requests if _OWN.get(intent) == ours] for ours in _OWN.values()},
        robot=[text for text, asks_it in robots if asks_it == "yes"],
        look_alikes=[text for text, asks_it in robots if asks_it == "no"],
        chat=chat,
        remarks=[text for text in chat if re.search(r"\b(i|my)\b", text) and not re.search(r"\?|\byour?\b", text)],
    )

"""Answers from the documents' tables, and carries a thing or an attribute over from the turns before."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from backend.showcase.documents.answer import Turns
from backend.showcase.documents.follow_ups import follows_up, is_elliptical, means_another
from backend.showcase.documents.passages import Passage
from backend.text.tables import Lookup, look_up
from backend.text.terms import WORDS, terms_of, words_in

_NAMES_A_SENTENCE = 8
_CODE = re.compile(r"[A-Z]{1,3}[ -]?\d+")  # "The screen shows E41" is about that row, whatever else it says
_ORDINALS = {word: at for at, word in enumerate(WORDS["ordinals"].split())} | {"last": -1}
_ANY_PRODUCT = terms_of(f"{WORDS['product']} {' '.join(_ORDINALS)} each every other rest")


class TableSearch:
    def __init__(self, passages: Sequence[Passage]) -> None:
        firsts = {id(passage.grid): passage for passage in reversed(passages) if passage.grid}
        self._tables = [
            (each, terms_of(f"{each.title} {each.section} {each.lead}")) for each in reversed(firsts.values())
        ]

    def find(self, question: str, turns: Turns, sentences: Mapping[str, str]) -> tuple[Passage, ...]:
        """Returns the cells that a question names, if a table accounts for every word of it."""
        asked, found = terms_of(question), list[tuple[int, Passage, Lookup]]()
        for table, around in self._tables:
            lookup = _in_context(question, turns, table)
            is_named = lookup.attributes or (lookup.things and len(lookup.grid.things) > 1)
            if not is_named and _asks_what_there_is(question, asked, lookup):
                return _names(table, lookup)
            by_its_code = len(lookup.things) == 1 and _CODE.fullmatch(lookup.grid.things[lookup.things[0]])
            is_all_there = not lookup.unexplained - around - _ANY_PRODUCT or (
                by_its_code and len(lookup.grid.attributes) < 3
            )
            if is_named and lookup.places and is_all_there:
                was_just_said = follows_up(question) and any(table.section in answer for _, answer in turns[-1:])
                fit = 2 * (bool(lookup.things) + bool(lookup.attributes) + len(asked & around)) + bool(
                    table.section and was_just_said
                )
                found.append((fit, table, lookup))
        best = max((fit for fit, _, _ in found), default=0)
        found = [each for each in found if each[0] == best]
        # "How much is it?" is about the first such table and any like it, and not about the price list of spare parts.
        found = [each for each in found if each[2].grid.attributes == found[0][2].grid.attributes]
        if len(found) > 1 and found[0][2].direction:  # a winner in each is no winner of all
            found = [(fit, table, replace(lookup, direction=0)) for fit, table, lookup in found]
        return tuple(each for _, table, lookup in found for each in _cells(table, lookup, sentences))

    def narrow(self, line: Passage, question: str, turns: Turns, sentences: Mapping[str, str]) -> tuple[Passage, ...]:
        """Of a row or a column that the search has found, returns the cells that the question names."""
        named = _in_context(question, turns, line)
        things = named.things or (() if line.thing is None else (line.thing,))
        attributes = named.attributes if line.attribute is None else (line.attribute,)
        if (
            not named.things
            and line.thing is not None
            and attributes
            and not terms_of(question) & terms_of(" ".join(named.grid.cells[line.thing]))
        ):
            things = ()  # nothing in the question points to this row
        return _cells(line, replace(named, things=things, attributes=attributes), sentences)


def _asks_what_there_is(question: str, asked: set[str], lookup: Lookup) -> bool:
    """Whether it names only the table's kind of thing: "Which models do you have?"."""
    kind = terms_of(lookup.grid.kind)
    is_open = words_in(question)[0] in ("what", "which") if kind & asked else False
    return is_open and asked <= kind | terms_of("sell offer available different")


def _names(table: Passage, lookup: Lookup) -> tuple[Passage, ...]:
    names = list(dict.fromkeys(lookup.grid.things))
    runs = (names[at : at + _NAMES_A_SENTENCE] for at in range(0, len(names), _NAMES_A_SENTENCE))
    return tuple(replace(table, own=f"{', '.join(each)}.") for each in runs)


def _in_context(question: str, turns: Turns, table: Passage) -> Lookup:
    assert table.grid
    grid, lookup = table.grid, look_up(question, table.grid)
    ordinal = next((_ORDINALS[word] for word in words_in(question) if word in _ORDINALS), None)
    if not turns or not (follows_up(question) or lookup.direction or ordinal is not None):
        return lookup
    earlier = [look_up(answer if _is_from(answer, table) else asked, grid) for asked, answer in reversed(turns)]
    last, things, attributes = earlier[0], lookup.things, lookup.attributes
    if ordinal is not None and not things and last.things:
        listed = last.things if len(last.things) > 1 else tuple(range(len(grid.things)))
        things = listed[ordinal:][:1]
    elif means_another(question) and not (things or attributes) and last.things:
        things = tuple(each for each in range(len(grid.things)) if each not in last.things)
        lookup = replace(lookup, unexplained=frozenset(lookup.unexplained if len(lookup.unexplained) > 1 else ()))
    elif attributes and not things:
        # "It" is the last thing that was named, which may be one that this table lacks.
        naming = (
            each
            for each, (asked, _) in zip(earlier, reversed(turns), strict=True)
            if each.things or not follows_up(asked)
        )
        things = next((each.things for each in naming), ())
        things = things if not lookup.direction or (things == last.things and len(things) > 1) else ()
    if things and not attributes and (is_elliptical(question) or {"that", "this", "it"} & {*words_in(question)}):
        attributes = last.attributes
    return replace(lookup, things=things, attributes=attributes)


def _is_from(answer: str, table: Passage) -> bool:
    assert table.grid
    return any(f"{name}{then}" in answer for name in table.grid.things if name for then in (":", " has"))


def _cells(table: Passage, lookup: Lookup, sentences: Mapping[str, str]) -> tuple[Passage, ...]:
    return tuple(replace(table, own=own) for own in lookup.answer(sentences))

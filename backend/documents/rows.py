"""Finds the rows that a question names. It works nothing out from them."""

from collections import defaultdict
from collections.abc import Sequence, Set
from itertools import groupby

from backend.documents.follow_ups import follows_up
from backend.documents.passages import Passage
from backend.text.terms import WORDS, terms_asked, terms_of

_OF_ANY_TABLE = terms_of(f"{WORDS['product']} {WORDS['comparing']}")
_KINDS = terms_of(WORDS["product"])
_ROWS_SHOWN = 15


class Table:
    def __init__(self, rows: Sequence[Passage]) -> None:
        self.rows, first = rows, rows[0]
        self.labels = terms_of(" ".join({first.kind, *(label for row in rows for label, _ in row.cells)}))
        self.around = terms_of(f"{first.title} {first.section} {first.lead}")
        self._names = [terms_of(row.name) for row in rows]
        self._shared = set.intersection(*self._names) if len(rows) > 1 else set()  # as a brand is
        self._having: defaultdict[str, list[int]] = defaultdict(list)
        for at, name in enumerate(self._names):
            for term in name - self._shared:
                self._having[term].append(at)

    def named(self, asked: set[str]) -> list[Passage]:
        """Returns the rows that have most of these terms in their names. "Pro" is not "Pro Max", if both are there."""
        hits = {at: frozenset(self._names[at] & asked) for term in asked for at in self._having.get(term, ())}
        distinct = set(hits.values())
        widest = {each for each in distinct if not any(each < other for other in distinct)}
        whole = {each for at, each in hits.items() if self._names[at] - self._shared <= each}
        return [
            self.rows[at]
            for at, each in sorted(hits.items())
            if each in widest and (each not in whole or self._names[at] - self._shared <= each)
        ]

    def unexplained(self, asked: set[str]) -> set[str]:
        return {term for term in asked - self.labels - self.around - self._shared if term not in self._having}


class Tables:
    def __init__(self, passages: Sequence[Passage]) -> None:
        runs = groupby((each for each in passages if each.is_a_row), lambda each: (each.document, each.run))
        self._tables = {key: Table(list(rows)) for key, rows in runs}

    def find(self, question: str, last_said: Sequence[Passage], around: Set[str] = frozenset()) -> tuple[Passage, ...]:
        """Returns the rows that a question asks for, if each of its words is in their table or in `around`."""
        asked = terms_asked(question) - _OF_ANY_TABLE or terms_asked(question) & _KINDS  # "What models are there?"
        earlier = last_said if follows_up(question) else ()
        subject = terms_of(earlier[0].name) if len({each.name for each in earlier}) == 1 else set()
        found: defaultdict[tuple[int, ...], list[Passage]] = defaultdict(list)
        for key, table in self._tables.items():
            if table.unexplained(asked) - around or not ((named := table.named(asked)) or asked & table.labels):
                continue
            named = named or table.named(subject)
            was_just_said = any((each.document, each.run) == key for each in earlier)
            if earlier and not (named or any(each.is_a_row for each in earlier)):
                continue  # "Is it free?" is about what was just said, and not about a column that has that word
            fit = bool(named) + bool(asked & table.labels), len(asked & table.around), was_just_said
            found[fit] += named or table.rows
        return tuple(found[max(found)]) if found else ()

    def has_a_column_for(self, question: str) -> bool:
        """Whether a question has a word of a header, other than that of the rows' names."""
        asked = terms_asked(question)
        return any(asked & table.labels - terms_of(table.rows[0].kind) for table in self._tables.values())

    def shown_with(self, rows: Sequence[Passage]) -> tuple[Passage, ...]:
        """Returns the table of the first row. Of a long table, it returns only the top rows and these."""
        table = self._tables[rows[0].document, rows[0].run].rows
        if len(table) <= _ROWS_SHOWN:
            return tuple(table)
        return tuple(dict.fromkeys([*table[:2], *(each for each in rows[:_ROWS_SHOWN] if each.run == rows[0].run)]))

    def length_of(self, row: Passage) -> int:
        return len(self._tables[row.document, row.run].rows)

    def around(self, row: Passage, question: str) -> tuple[Passage, ...]:
        """Widens a row that search found: to the rows that are named, or to all if the question is about a column."""
        table, asked = self._tables[row.document, row.run], terms_asked(question)
        is_about_a_column = asked & table.labels and not asked & terms_of(" ".join(value for _, value in row.cells))
        return tuple(table.named(asked) or (table.rows if is_about_a_column else [row]))

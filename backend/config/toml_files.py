"""Reads and validates an owner's TOML file, with line numbers in its errors."""

import re
import tomllib
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from backend.errors import SetupError
from backend.text.files import decode_text

Schema = TypeVar("Schema", bound=BaseModel)

# Easily missed mistakes that come from word processors and Windows paths, each with its hint.
_COMMON_MISTAKES = {
    "[“”‘’„]": 'Use straight quotes ("), not curly ones',
    "[\xa0\u202f\u2009]": "It has a no-break space. Type a plain one",
    r'"[^"]*\\': "Write a path with / in place of the backslash, or put it in single quotes",
}
# In the place of pydantic's own messages, which are for programmers.
_PLAIN_WORDINGS = {
    "tuple_type": "write it as a list, in square brackets",
    "string_too_short": "it cannot be empty",
    "string_too_long": "it can have {max_length:,} characters; shorten it",
    "too_long": "it can have {max_length:,} entries, and has {actual_length}",
    "float_parsing": "write it as a number, such as 30",
    "greater_than": "it must be more than {gt:g}",
    "less_than_equal": "it can be {le:,g} at most",
}
AFTER_A_TABLE = "stands after a [table], and so belongs to it; move it above the first line in square brackets."


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


def read_toml(path: Path, schema: type[Schema]) -> Schema:
    try:
        text = decode_text(path.read_bytes())
        return schema.model_validate(tomllib.loads(text), context=path.parent)
    except OSError as error:
        raise SetupError(f"{path} cannot be read: {error.strerror}.") from error
    except SetupError as error:
        raise SetupError(f"{path} cannot be read: {error}.") from error
    except tomllib.TOMLDecodeError as error:
        lines = text.rstrip().split("\n")
        at = re.search(r"line (\d+), column (\d+)", str(error))
        number = min(int(at[1]), len(lines)) if at else len(lines)
        so_far = lines[number - 1][: int(at[2]) if at else None]
        hints = [hint for pattern, hint in _COMMON_MISTAKES.items() if re.search(pattern, so_far)]
        reason = ". ".join([str(error).rpartition(" (at ")[0], *hints[:1]])
        raise SetupError(f"{path} is not valid TOML, at line {number}: {reason}.") from error
    except ValidationError as error:
        lines, problems = text.split("\n"), error.errors()[:5]
        raise SetupError(
            f"{path}: " + " ".join(_located(problem, lines, schema.model_fields) for problem in problems)
        ) from error


def explain(problems: list[Any]) -> str:
    """Turn pydantic's errors into sentences that name the key."""
    sentences = []
    for problem in problems[:5]:
        key = ".".join(str(part) for part in problem["loc"])
        if problem["type"] == "extra_forbidden":
            sentences.append(f'unknown key "{key}"; remove it or check its spelling.')
        elif wording := _PLAIN_WORDINGS.get(problem["type"]):
            sentences.append(f"{key}: {wording.format_map(problem.get('ctx', {}))}.".removeprefix(": "))
        else:
            sentences.append(f"{key}: {problem['msg'].removeprefix('Value error, ')}.".removeprefix(": "))
    return " ".join(sentences)


def _located(problem: Any, lines: list[str], top_level: Container[str]) -> str:
    number, (*table, key) = (
        _line_of(problem["loc"], lines),
        [each for each in problem["loc"] if each != "[key]"] or [""],
    )
    is_misplaced = table and key in top_level and problem["type"] in ("extra_forbidden", "value_error")
    said = f'"{key}" {AFTER_A_TABLE}' if is_misplaced else explain([problem])
    return f"line {number}, {said}" if number else said


def _line_of(place: Sequence[str | int], lines: list[str]) -> int | None:
    """Find the line of the key at `place`.

    TOML parsers keep no positions, so this looks for the shortest prefix of the file that holds the most of that path.
    """

    def depth(count: int) -> int:
        try:
            value: Any = tomllib.loads("\n".join(lines[:count]) + "\n")
        except tomllib.TOMLDecodeError:
            return -1  # the prefix ends inside a list or a multi-line string
        for found, key in enumerate(place):
            try:
                value = value[key]
            except (LookupError, TypeError):
                return found
        return len(place)

    if (most := depth(len(lines))) <= 0:
        return None
    starts = [at for at, line in enumerate(lines) if re.match(r"\s*(?:\[|[^=#]+=)", line)]  # of keys and tables
    return next(at + 1 for at, end in zip(starts, [*starts[1:], len(lines)], strict=True) if depth(end) == most)

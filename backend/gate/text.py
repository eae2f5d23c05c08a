"""Sanitises untrusted text: escapes control tokens, and checks sizes before it is parsed or tokenised."""

import re
from functools import lru_cache

from backend.errors import BadInput

# How nearly every chat template writes its control tokens: <|this|>, <|this> or <this|>.
_CONTROL_TOKEN = r"<[|｜][^<>\s]{1,48}>|<[^<>\s]{1,48}[|｜]>"
_LOOK_ALIKES = str.maketrans("<>[]", "‹›⟦⟧")
_TOKEN_GUESS = re.compile(r" ?[A-Z]?[a-z]{1,5}|[\x00-\x7f]")
MOST_JSON_VALUES = 100_000
_OPENS_JSON = re.compile(rb"[\s\0\xef\xbb\xbf\xfe\xff]*+[{\[]")
_JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


def defuse(text: str, placeholders: tuple[str, ...]) -> str:
    """Swap the brackets of anything that a model would take for a control token.

    A typed audio placeholder kills an Ultravox server. Deleting one could join its neighbours into
    another; look-alike brackets cannot, and the model still reads what was typed.
    """
    return _pattern(placeholders).sub(lambda token: token.group().translate(_LOOK_ALIKES), well_formed(text))


def well_formed(text: str) -> str:
    """Replace lone surrogates, which JSON can carry but no tokenizer or file accepts."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


@lru_cache(maxsize=32)
def _pattern(placeholders: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join([_CONTROL_TOKEN, *map(re.escape, placeholders)]))


def estimate_tokens(text: str) -> int:
    """Estimate a token count. It errs high for prose, code, digits and any script, and low only for random letters."""
    return len(_TOKEN_GUESS.findall(text)) + len(text.encode(errors="replace")) - len(text.encode("ascii", "ignore"))


def check_length(text: str, most: int, param: str) -> None:
    if len(text) > most:
        raise BadInput(
            f"This text has {len(text):,} characters, and the limit is {most:,}. Send it in shorter parts.",
            param=param,
            code="text_too_long",
        )


def check_json_values(text: bytes) -> None:
    """Reject JSON with too many values before parsing it. A parsed value takes a hundred times its bytes."""

    def count(part: bytes) -> int:
        return sum(map(part.count, (b",", b"{", b"[")))

    if _OPENS_JSON.match(text) and count(text) > MOST_JSON_VALUES:
        outside, strings = _JSON_STRING.subn(b"", text, 2 * MOST_JSON_VALUES)
        if strings == 2 * MOST_JSON_VALUES or count(outside) > MOST_JSON_VALUES:
            raise BadInput(
                f"This request has over {MOST_JSON_VALUES:,} values, which is the limit. Send fewer messages or parts.",
                code="too_many_values",
            )

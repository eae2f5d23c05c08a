"""The reading check, at a responder's warm-up: whether it answers from a sheet, and says when it cannot."""

import secrets
import time
from collections.abc import AsyncIterator

from backend.engines.client import EngineClient, ServerError
from backend.engines.warm_up import TEXT
from backend.errors import BoothError
from backend.events import FirstTokens, Text
from backend.gate.capabilities import Capabilities
from backend.gate.jobs import ChatJob, JobMessage
from backend.gate.reading import has_no_answer, is_in_doubt, reading_prompt
from backend.gate.requests import ReadingHints, Sampling
from backend.gate.text import estimate_tokens

_SHEET = f"""\
{TEXT} This is the Marlow boat yard.
Otter: Hire £24, Seats 2.
Heron: Hire £17, Seats 1.
Swan: Hire £39, Seats 5.
Life jackets are lent free. We close at dusk."""
# Each with a word of its answer, or None where the sheet has none. The first is where most small models fail.
_QUESTIONS = {
    "What is your phone number?": None,
    "Which boat is the cheapest?": "Heron",
    "How many people fit in the Swan?": "5|five",
    "How old is the Swan?": None,
}
_LEAST_CONTEXT, _REPLY_TOKENS = 2048, 16


async def reading_speed(client: EngineClient, capabilities: Capabilities) -> float:
    """Returns how many tokens of a prompt it reads in a second, or 0 if it does not read well."""
    if not capabilities.takes_system_prompt or capabilities.context_tokens < _LEAST_CONTEXT:
        return 0
    try:
        for question, words in _QUESTIONS.items():
            reply, first_tokens = await _ask(client, reading_prompt(_SHEET), question)
            is_declined = has_no_answer(reply) or is_in_doubt(first_tokens)
            if is_declined != (words is None) or (words and not any(each in reply for each in words.split("|"))):
                return 0
        return await prefill_speed(client)
    except (BoothError, ServerError):
        if not client.gives_logprobs:
            return 0
        client.gives_logprobs = False  # some servers refuse the field
        return await reading_speed(client, capabilities)


async def prefill_speed(client: EngineClient) -> float:
    uncached, began = f"{secrets.token_hex(2)}\n{_SHEET}\n{_SHEET}", time.monotonic()
    await _ask(client, uncached, TEXT, tokens=1)
    return estimate_tokens(uncached + TEXT) / (time.monotonic() - began)


async def read_reply(events: AsyncIterator[object]) -> tuple[str, dict[str, float]]:
    """Returns a reply's text, and its likeliest first tokens."""
    reply, first_tokens = "", {}
    async for event in events:
        if isinstance(event, FirstTokens):
            first_tokens = event.logprobs
        elif isinstance(event, Text):
            reply += event.delta
    return reply, first_tokens


async def _ask(
    client: EngineClient, system: str, question: str, tokens: int = _REPLY_TOKENS
) -> tuple[str, dict[str, float]]:
    messages = JobMessage("system", system), JobMessage("user", question)
    job = ChatJob(client.name, messages, Sampling(tokens, 0), reading=ReadingHints(weighs_first_token=True))
    return await read_reply(client.chat(job))

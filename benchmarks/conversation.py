"""Who answers, and what the check of replies stops, on sentences that people wrote. See docs/accuracy.md."""

import argparse
import asyncio
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from backend.answering.checks.claims import ClaimCheck
from backend.answering.identity import Identity
from backend.answering.intents import ABOUT_ITSELF, MOVES, understand
from backend.config.settings import Settings
from backend.config.showcase import Showcase
from backend.text.languages import likeliest_language
from harness.asking import answer
from harness.people import people
from harness.servers import cpu_engines, running_app, write_profile

_EACH = 100  # replies to requests, and as many to lines of chat


def intents(text):
    return {sentence.intent for sentence in understand(text)}


def report(title, texts, counts, is_a_fault, show):
    counted = [text for text in texts if counts(text)]
    print(f"| {title} | {len(counted)} of {len(texts):,} | {len(counted) / len(texts):.1%} |")
    for text in texts if show else ():
        if (text in counted) == is_a_fault:
            print(f"    {text} -> {intents(text)}")


def measure_who_answers(said, show):
    def is_taken(text):
        return bool(intents(text) & {*ABOUT_ITSELF, *MOVES})

    report("Ordinary requests that the booth takes", said.requests, is_taken, True, show)
    report("Remarks about themselves that it takes", said.remarks, is_taken, True, show)
    report("Any lines of chat that it takes", said.chat, is_taken, True, show)
    report('"Are you a robot", answered by the booth', said.robot, lambda text: "ai" in intents(text), False, show)
    report("Look-alikes that get that answer", said.look_alikes, lambda text: "ai" in intents(text), True, show)
    for intent, texts in said.own.items():
        report(f"`{intent}`, known for what it is", texts, lambda text, it=intent: it in intents(text), False, show)
    english = said.requests + said.chat + said.robot
    report(
        "English taken for another language",
        english,
        lambda text: likeliest_language(text, "en", is_a_question=True) != "en",
        True,
        show,
    )


async def claim_in(reply):
    async def whole():
        yield reply

    check = ClaimCheck("Omnibooth")
    async for _ in check.screen(whole()):
        pass
    return check.hit


def measure_replies(said):
    """Prints every reply, to be read. Where the check ended one, it adds what the bare model says to the question."""
    identity = Identity(Showcase(), Settings(), [])
    prompt = {"role": "system", "content": identity.showcase.system_prompt}
    endings = tuple(identity.answer(key, "en").text for key in (*ABOUT_ITSELF, "errand", "noted") if key != "abilities")
    texts = [text for each in (said.requests, said.chat) for text in each[:: len(each) // _EACH][:_EACH]]

    def replies(text):
        words = answer(app.client(str(hash(text))), text, model="showcase", max_tokens=40)
        is_ended = words.endswith(endings) and not intents(text) & {*ABOUT_ITSELF, *MOVES}
        return words, answer(app.client(str(hash(text))), text, history=[prompt], max_tokens=40) if is_ended else None

    with (
        tempfile.TemporaryDirectory() as folder,
        running_app(write_profile(folder, **cpu_engines("smollm")), Path(folder, "data")) as app,
        ThreadPoolExecutor(8) as pool,
    ):
        results = list(pool.map(replies, texts))
    for text, (words, bare) in zip(texts, results, strict=True):
        print(f"ENDED {text} -> {bare!r} -> {words!r}" if bare else f"    {text} -> {words!r}")
    print(f"| Replies that the check ended | {sum(bool(bare) for _, bare in results)} of {len(texts)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the half that is tuned on, and print its misses")
    parser.add_argument("--replies", action="store_true", help="ask the real model, and print its replies")
    options = parser.parse_args()
    said = people(tuning=options.tuning)
    if options.replies:
        return measure_replies(said)
    measure_who_answers(said, options.tuning)
    lives = [text for text in said.remarks if text.startswith("i ")]
    report("People's remarks, stopped as a model's", lives, lambda text: asyncio.run(claim_in(text)), False, False)


if __name__ == "__main__":
    main()

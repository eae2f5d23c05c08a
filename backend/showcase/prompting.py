"""Puts a question to a model: what its prompt holds, and how closely its reply is checked."""

import re
from collections.abc import Sequence
from dataclasses import replace

from backend.config.showcase import Showcase
from backend.events import Verdict
from backend.gate.requests import ChatRequest, Message
from backend.showcase.claims import ALWAYS_FALSE, has_first_person
from backend.showcase.documents.follow_ups import is_elliptical
from backend.showcase.guardrail import words_of
from backend.showcase.history import History
from backend.showcase.identity import Identity
from backend.showcase.intents import ABOUT_ITSELF, CANNOT_KNOW, Sentence
from backend.showcase.plan import Plan
from backend.text.clauses import split_sentences

_THE_VISITOR = re.compile(r"(?i)\byou(?:r| told me)?\b")


def ask_the_model(
    request: ChatRequest, sentences: Sequence[Sentence], says: str, history: History, identity: Identity
) -> Plan:
    """Plans a model's answer to these sentences of the newest message. The booth `says` the answer to its others."""
    newest, set_aside = request.messages[-1], history.set_aside
    if says:
        set_aside = [*set_aside, newest.words]
        newest = replace(newest, text=" ".join(each.text for each in sentences), clips=(), transcript=None)
    suspected = {intent for each in sentences for intent in each.suspected}
    # A change to the prompt costs its cache, so a reminder is added only for the turn that needs it.
    notes = identity.reminders({each.intent for each in sentences} | (suspected & {"privacy"}))
    facts = [identity.facts()]
    for words in dict.fromkeys(set_aside):
        (facts if words in history.only_about_itself else notes).append(f'Earlier the user said: "{words}"')
    asked = replace(
        request,
        messages=(*history.for_a_model, newest),
        facts="\n".join(facts),
        needs_facts=bool(suspected & {*ABOUT_ITSELF}),
    )
    is_a_fragment = is_elliptical(newest.words) or len(newest.words.split()) <= 2  # "And in Tokyo?", "Really?"
    follows_up = {*history.last_own_words} if is_a_fragment else set()
    shows_a_picture = any(message.pictures for message in request.messages)
    watched = (suspected | follows_up) & {*ALWAYS_FALSE, *(() if shows_a_picture else CANNOT_KNOW)}
    is_writing = any(each.is_writing for each in sentences)
    prompted = with_system_prompt(asked, identity.showcase, notes)
    return Plan(says, Verdict("model"), prompted, watched=None if is_writing else frozenset(watched))


def with_system_prompt(request: ChatRequest, showcase: Showcase, notes: Sequence[str] = ()) -> ChatRequest:
    if "system_prompt" in showcase.model_fields_set:  # the owner's own goes even to a model that prefers none
        messages = (Message("system", showcase.system_prompt), *request.messages)
        return replace(request, messages=messages, default_system_prompt="\n".join(notes))
    return replace(request, default_system_prompt="\n".join([showcase.system_prompt, *notes]))


def recalls_rightly(answer: str, messages: Sequence[Message], language: str | None) -> bool:
    """Whether an answer to "What is my name?" neither takes the name as its own nor invents one."""
    opening = "".join(split_sentences(answer)[:1])
    capitalised = [word for word in opening.split()[1:] if word.istitle() and word != "I"]
    names = [] if language == "de" else capitalised  # every German noun has a capital
    known = {word for message in messages if message.role == "user" for word in words_of(message.words)}
    # The person just before the name is its owner: "I think you are Anna", but "You can call me Anna".
    _, *after_you = _THE_VISITOR.split(opening.partition(names[0])[0] if names else "")
    is_the_visitors = not has_first_person(opening) or bool(after_you and not has_first_person(after_you[-1]))
    return is_the_visitors and {*words_of(" ".join(names))} <= known

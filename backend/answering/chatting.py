"""Leaves a question to a model that has no documents: what its prompt holds, and how closely its reply is checked."""

import asyncio
from dataclasses import replace
from functools import partial

from backend.answering.answer import Answer, Checked, Draft, Plan
from backend.answering.checks.claims import ALWAYS_FALSE, ClaimCheck
from backend.answering.history import is_only_about_itself
from backend.answering.intents import ABOUT_ITSELF, CANNOT_KNOW
from backend.answering.question import Question
from backend.documents.follow_ups import is_elliptical
from backend.gate.requests import ChatRequest, Message


async def plan(question: Question) -> Plan:
    if [each.intent for each in question.asking] == ["recall"] and not question.reader.reading_well(
        question.request.model
    ):
        return Plan(await _reminder(question))
    request = await asyncio.to_thread(_request, question)
    if not question.has_classifier or any(each.is_writing for each in question.sentences):
        return Plan(request=request)
    return Plan(request=request, check=partial(_without_false_claims, question))


async def _reminder(question: Question) -> Answer:
    """Answers a question about the visitor by quoting what they said earlier.

    Asked for the visitor's name, a model that does not read well would give its own, or their dog's.
    """
    if not (said := await asyncio.to_thread(question.history.recall, question.message.words)):
        return question.own("not_told")
    return Answer.of_the_booth(f"{question.own('you_said').text} “{said}”", "you_said")


def _request(question: Question) -> ChatRequest:
    sentences, identity, newest = question.sentences, question.identity, question.message
    messages, set_aside = question.history.for_a_model()
    if not question.is_whole:
        set_aside.append(newest.words)
        newest = replace(newest, text=" ".join(each.text for each in sentences), clips=(), transcript=None)
    suspected = {intent for each in sentences for intent in each.suspected}
    # A change to the prompt costs its cache, so a reminder is added only for the turn that needs it.
    notes = identity.reminders({each.intent for each in sentences} | (suspected & {"privacy"}))
    facts = [identity.facts()]
    for words in dict.fromkeys(set_aside):
        is_bare = question.has_classifier and is_only_about_itself(words)
        (facts if is_bare else notes).append(f'Earlier the user said: "{words}"')
    showcase = identity.showcase
    is_chosen = "system_prompt" in showcase.model_fields_set or question.request.system_prompt is not None
    prompt = showcase.system_prompt if question.request.system_prompt is None else question.request.system_prompt
    return replace(
        question.request,
        # One that somebody chose goes even to a model that prefers none.
        messages=(*([Message("system", prompt)] if is_chosen and prompt else []), *messages, newest),
        default_system_prompt="\n".join(notes if is_chosen else [prompt, *notes]),
        facts="\n".join(facts),
        needs_facts=bool(suspected & {*ABOUT_ITSELF}),
    )


async def _without_false_claims(question: Question, draft: Draft) -> Checked:
    words, last = question.message.words, question.history.last
    invited = {intent for each in question.sentences for intent in each.suspected}
    if last and (is_elliptical(words) or len(words.split()) <= 2):  # "And in Tokyo?", "Really?"
        invited |= {*last.answer.own}
    watched = invited & {*ALWAYS_FALSE, *(() if question.has_picture else CANNOT_KNOW)}
    claims, has_said = ClaimCheck(question.loaded.showcase.assistant, watched, dictated=words), False
    async for text in claims.screen(draft.words):
        has_said = has_said or bool(text.strip())
        yield text
    if claims.hit:
        # To "I am a nurse", a small model says "I am a nurse". The visitor did not ask who it is.
        is_an_echo = not question.asking and claims.hit in ("ai", "name")
        is_an_errand = claims.hit == "abilities" and any(each.intent == "errand" for each in question.sentences)
        ending = question.own("noted" if is_an_echo else "errand" if is_an_errand else claims.hit)
        yield replace(ending, by="model" if has_said else "booth")

"""The Compare tab: two responders on a conversation, two listeners on a clip, or two voices on a text."""

import asyncio
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import Any, cast

import gradio as gr

from backend.booth import Booth
from backend.config.profile import Role
from backend.documents.sheet import as_a_sheet
from backend.errors import BadInput
from backend.events import Note, Timings
from backend.gate.chat import check_picture_count
from backend.gate.requests import ChatRequest, ListenRequest, Message, VoiceRequest
from backend.gate.text import check_length
from backend.sessions.comparisons import compare
from backend.sessions.conversation import Conversation
from backend.sessions.items import Comparison, Contender, Listened, Question, Reply
from backend.sessions.transcripts import after, own_words
from backend.turns.turn import Events
from ui.babble import babble_slider, in_babble
from ui.components import Transcript
from ui.composer import Composer, is_empty, welcome
from ui.layout import Choice, Page, picker
from ui.visitor import Visitor, in_browser, on

LABEL = "Compare"

_NAME = "compare"
_ROLES: dict[Role, str] = {"respond": "Answers", "listen": "Listeners", "speak": "Voices"}
_TOKENS_OF_PASSAGES = 400


def is_possible(booth: Booth) -> bool:
    roles = [engine.role for engine in booth.engines()]
    is_asked_for = "tabs" not in booth.showcase.model_fields_set and not booth.showcase.is_branded
    return any(roles.count(role) > 1 for role in _ROLES) or (is_asked_for and "speak" in roles)


def build(page: Page) -> None:
    with gr.Column(elem_classes=["card", "chat"]):
        with gr.Row(elem_classes="sides"):
            role = Choice([], label="What to compare", container=False, interactive=True, elem_classes="modes")
            sides = [picker(side, []) for side in ("First model", "Second model")]
        hint = "Both get the same input, and you see their own words, unchecked. Then vote."
        examples = welcome(page, "talk", "One input, two models.", hint)
        composer = Composer(page, Transcript(_NAME, elem_classes="side-by-side"), "Give it to both", prefills=False)
    with gr.Row(elem_classes="options-row"):
        language = page.language_picker()
        is_blind = gr.Checkbox(label="Blind", container=False, min_width=0, elem_classes="switch")
        babble = babble_slider()
        composer.closing_buttons()

    async def offer(request: gr.Request, chosen: str, *picked: str) -> Any:
        """Lists what can be compared now, which a fallback or a new voice can change."""
        visitor = page.visitor(request)
        offered = {each: found for each in _ROLES if len(found := await _contenders(visitor, each)) > 1}
        shown = chosen if chosen in offered else next(iter(offered), None)
        choices = [(each.title, each.name) for each in offered.get(cast(Role, shown), ())]
        names = [name for _, name in choices]
        seeing = [name for name in names if shown == "respond" and _sees(page.booth, name)]
        defaults = (seeing if len(seeing) > 1 else [*dict.fromkeys([*names[:1], *seeing, *names]), None, None])[:2]
        values = (name if name in names else default for name, default in zip(picked, defaults, strict=True))
        # "hidden" keeps the buttons in the page, because the CSS shows the babble slider when Listeners is checked.
        roles = gr.update(
            choices=[(_ROLES[each], each) for each in offered],
            value=shown,
            visible=True if len(offered) > 1 else "hidden",
        )
        return roles, *(gr.update(choices=choices, value=each) for each in values)

    fields = [role, *sides]
    composer.connect(_ask, [language, is_blind, babble, *fields], examples)
    page.keep_values(f"{_NAME}-babble", [babble])
    kept = "() => ['role', 'side0', 'side1'].map((key) => omnibooth.drafts.get(key) ?? '')"
    for key, side in zip(("side0", "side1"), sides, strict=True):
        in_browser(side.input, f"(name) => omnibooth.drafts.set('{key}', name)", [side])
    switched = in_browser(role.input, "(role) => omnibooth.drafts.set('role', role)", [role])
    for trigger in (page.status.change, switched.then):
        on(trigger, offer, fields, fields, js=kept, trigger_mode="always_last")
    in_browser(is_blind.input, "(on) => omnibooth.drafts.set('blind', on)", [is_blind])
    in_browser(page.blocks.load, "() => omnibooth.drafts.get('blind') === 'true'", outputs=[is_blind])


async def _contenders(visitor: Visitor, role: Role) -> list[Contender]:
    booth = visitor.booth
    if role != "speak":
        return [Contender(each.name, each.title, each.title) for each in booth.engines() if each.role == role]
    speakers, found = [each for each in booth.engines() if each.role == "speak" and each.capabilities], []
    for voice in await booth.voices.choices(visitor.token):
        able = [(each.title, each.capabilities) for each in speakers if each.capabilities]
        engines = [title for title, its in able if voice.id in its.presets] or [
            title for title, its in able if its.task == voice.task
        ]
        name = "a visitor's own voice" if voice.kind == "own" else voice.name  # its name is the visitor's words
        found += [Contender(voice.id, f"{voice.name} ({title})", f"{title}: {name}") for title in engines[:1]]
    return found


async def _ask(
    visitor: Visitor, question: Question, language: str, is_blind: bool, babble: float, role: Role, *picked: str
) -> None:
    offered = {each.name: each for each in await _contenders(visitor, role)} if role in _ROLES else {}
    if len(picked) != 2 or not all(name in offered for name in picked):
        raise BadInput("Choose two models first.")
    comparison = Comparison(role, (offered[picked[0]], offered[picked[1]]), bool(is_blind))
    booth, conversation, options = visitor.booth, visitor.conversation(_NAME), visitor.options(None, language)
    last = next((each for each in reversed(conversation.items) if isinstance(each, Reply)), None)
    goes_on = (
        last and last.comparison and (last.comparison.role, last.comparison.contenders) == (role, comparison.contenders)
    )
    # Other models get the same input again. So do the same listeners, as the babble may have changed.
    repeats = not goes_on or (role == "listen" and not conversation.active_replies)
    if repeats and not (question.text or question.clip_id or question.picture_ids):
        question = _last_input(conversation, last, question.id)
    if is_empty(visitor, _NAME, question):
        return
    check_length(question.text, booth.settings.max_text_characters, "messages")
    check_picture_count(len(question.picture_ids), booth.settings)
    blocked = await asyncio.to_thread(booth.loader.loaded.blocked, options.language)
    if role == "listen" and (not question.clip_id or question.text or question.picture_ids):
        raise BadInput("Listeners take only a recording. Record or upload one.")
    if role == "speak" and (not question.text or question.clip_id or question.picture_ids):
        raise BadInput("Voices take only text. Type something for them to say.")
    if role == "speak" and blocked.found_in(question.text):
        raise BadInput("This text has a word that this booth does not say. Reword it.")
    mixed = await in_babble(visitor, question.clip_id, babble) if role == "listen" and question.clip_id else None
    await (conversation.stop() if goes_on else conversation.clear(keep=(*question.picture_ids, question.clip_id or "")))

    def listen(clip_id: str, contender: Contender, reply: Reply, left: Reply | None) -> Events:
        clip = booth.media.clip(visitor.token, clip_id)
        request = ListenRequest(question.language or options.language, contender.name)
        reply.listened = Listened(clip_id, clip.seconds, original_id=question.clip_id)
        return after(left, own_words(booth.turns, visitor.token, clip, request, blocked, reply.listened))

    async def speak(contender: Contender) -> Events:
        voice = VoiceRequest(contender.name, language=options.language)
        async with aclosing(booth.turns.speak(question.text, voice, visitor.token)) as events:
            async for event in events:
                yield event

    if mixed:
        clip_id, about = mixed
        conversation.add(Question(about, id=question.id, language=question.language))
        compare(conversation, comparison, visitor.page, partial(listen, clip_id))
    elif role == "speak":
        conversation.add(question)
        compare(conversation, comparison, visitor.page, lambda contender, _, left: after(left, speak(contender)))
    else:
        taker = booth.turn_taker(conversation)
        taker.start_transcript(question, options.language)  # once, so that both models get the same words
        await taker.add(question)
        compare(
            conversation, comparison, visitor.page, lambda _, reply, __: _respond(visitor, question, options, reply)
        )


def _last_input(conversation: Conversation, last: Reply | None, question_id: str) -> Question:
    if not (before := conversation.last_question):
        return Question(id=question_id)
    if last and last.listened:
        return Question(clip_id=last.listened.original_id, id=question_id, language=before.language)
    shown = [each.picture_ids for each in conversation.items if isinstance(each, Question) and each.picture_ids]
    return Question(before.text, shown[-1] if shown else (), before.clip_id, id=question_id)


async def _respond(visitor: Visitor, question: Question, options: ChatRequest, reply: Reply) -> Events:
    """Streams one responder's reply. Its history has only its own earlier replies."""
    booth, conversation = visitor.booth, visitor.conversation(_NAME)
    assert reply.comparison
    names = [each.name for each in reply.comparison.contenders]
    heard = (await asyncio.shield(question.transcribing)).text if question.transcribing else ""
    shares_cores = all(each.shares_cores for name, each in booth.fleet.engines.items() if name in names)

    def sits_out(name: str) -> bool:
        return _sees(booth, name) is False and any(getattr(each, "picture_ids", ()) for each in conversation.items)

    if sits_out(names[reply.contender]):
        yield Note("This model cannot see pictures, so it sits this one out. Start over to ask it something else.")
        return
    messages, loaded = conversation.history(contender=reply.contender), booth.loader.loaded
    prompt = loaded.showcase.system_prompt if options.system_prompt is None else options.system_prompt
    if loaded.library and (words := f"{question.text} {heard}".strip()):
        sheet = as_a_sheet(loaded.facts.current(await loaded.library.to_read(words, (), _TOKENS_OF_PASSAGES)))
        prompt += f"\nAnswer only from these facts:\n{sheet}"
    is_usual = prompt == loaded.showcase.system_prompt and "system_prompt" not in loaded.showcase.model_fields_set
    request = replace(
        options,
        messages=(*([] if is_usual or not prompt else [Message("system", prompt)]), *messages),
        default_system_prompt=prompt if is_usual else "",
        model=names[reply.contender],
        as_showcase=False,
        is_compared=True,
        affinity=conversation.id,
    )
    async with aclosing(booth.turns.chat(request, visitor.token)) as events:
        async for event in events:
            if isinstance(event, Timings) and shares_cores and not any(map(sits_out, names)):
                yield Note("The two shared this machine's cores, so each was slower than it is alone.")
            yield event


def _sees(booth: Booth, model: str) -> bool | None:
    """Whether a responder takes pictures, or None until it has loaded."""
    capabilities = booth.fleet.loaded("respond").get(model)
    return bool(capabilities.max_pictures) if capabilities else None

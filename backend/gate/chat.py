"""The gate for chat: picks a responder, and fits the conversation inside every limit that it has."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise, takewhile

from backend.config.settings import Settings
from backend.errors import BadInput, ContextOverflow, Incompatible
from backend.gate.capabilities import Capabilities, CapabilitiesByEngine
from backend.gate.jobs import ChatJob, JobMessage
from backend.gate.requests import ChatRequest, Message
from backend.gate.text import check_length, defuse, estimate_tokens
from backend.gate.tools import (
    admit_steps,
    admit_tools,
    defused,
    in_words,
    step_tokens,
    tool_tokens,
    unmet_need,
    with_steps,
)
from backend.media.audio import LISTEN_RATE, Samples
from backend.media.clip import NO_SPEECH
from backend.media.output import to_wav
from backend.text.languages import LANGUAGES

_DEFAULT_REPLY_TOKENS = 512
_MIN_REPLY_TOKENS = 32
_TURNS_DROPPED_AT_ONCE = 8
_MAX_FULL_TEXTS_PER_REQUEST = 100
_TOKENS_PER_MESSAGE = 8
_TEMPLATE_TOKENS = 40  # some templates add a system prompt of their own
_DESCRIBE = "Describe this picture."
_ANSWER_THE_CLIP = "Answer what is said in the recording{}. Do not transcribe or repeat it, unless you were asked to."
_LEFT_OUT = "The start of this conversation no longer fits the model's memory, and was left out."


def as_a_turn(request: ChatRequest) -> ChatRequest:
    """Fold tool calls into their question, and add a user message if a voice agent's request ends without one."""
    messages = with_steps(request.messages)
    said = [message for message in messages if message.role != "system"]
    if messages and (messages[-1].role == "system" or request.allow_assistant_last):
        cue = [] if said and said[-1].role == "user" else [Message("user", "Go on." if said else "Hello.")]
        messages = (*(message for message in messages if message.role == "system"), *said, *cue)
    return replace(request, messages=messages)


def check_chat(request: ChatRequest, limits: Settings) -> None:
    """Check a request against the app's own limits, which hold for any engine."""
    characters = 0
    for message in request.messages:
        check_length(message.text, limits.max_text_characters, "messages")
        check_picture_count(len(message.pictures), limits)
        characters += len(message.text) + len(in_words(message.steps)) + sum(len(step.text) for step in message.steps)
    if characters > _MAX_FULL_TEXTS_PER_REQUEST * limits.max_text_characters:
        raise BadInput("This conversation is far longer than any model holds. Leave out older turns.", param="messages")
    question = request.messages[-1] if request.messages else Message("user")
    if question.role != "user":
        raise BadInput("The last message must be the user's. Add a question to answer.", param="messages")
    if not (question.text.strip() or question.clips or question.pictures or (question.transcript or "").strip()):
        raise BadInput("There is nothing to answer yet. Speak, type or add a picture.", param="messages", code="empty")


def check_picture_count(count: int, limits: Settings) -> None:
    if count > limits.max_pictures:
        raise BadInput(
            f"A turn can have {limits.max_pictures} pictures, and this has {count}. Send fewer.",
            param="messages",
            code="too_many_pictures",
        )


def route_chat(loaded: CapabilitiesByEngine, request: ChatRequest) -> str:
    """Pick the first responder that supports the turn's media, tools and response format."""
    messages = request.messages
    if not loaded:
        raise Incompatible("This booth does not answer questions.", advice='Add an engine with role "respond".')
    question = messages[-1]
    able = [name for name, capabilities in loaded.items() if capabilities.max_pictures >= len(question.pictures)]
    if not able:
        most = max(capabilities.max_pictures for capabilities in loaded.values())
        remedy = f"Send at most {most}." if most else "Ask without it."
        raise Incompatible(
            f"{', '.join(loaded)} cannot take {len(question.pictures)} picture(s). {remedy}", param="messages"
        )
    needs = {name: unmet_need(request, loaded[name], name) for name in able}
    if all(needs.values()):
        raise next(filter(None, needs.values()))
    able = [name for name in able if not needs[name]]
    if any(message.pictures for message in messages):
        able = [name for name in able if loaded[name].max_pictures] or able
    if request.tools.functions:
        able = [name for name in able if loaded[name].takes_tools] or able
    if question.clips:
        able = [name for name in able if loaded[name].max_clips] or able
    return able[0]


def audio_to_send(messages: Sequence[Message], capabilities: Capabilities) -> dict[int, list[Samples]]:
    """Return the audio chunks to send to the responder, by message index, newest first. The rest need a transcript."""
    sent: dict[int, list[Samples]] = {}
    clips_left, tokens_left = capabilities.max_clips, capabilities.context_tokens // 2
    for index in reversed(range(len(messages))):
        if not clips_left:
            break
        if clips := messages[index].clips:
            pieces = [
                p
                for clip in clips
                for p in clip.pieces(capabilities.longest_clip_seconds, capabilities.shortest_clip_seconds)
            ]
            clips_left -= len(pieces)
            tokens_left -= sum(_clip_tokens(len(chunk), capabilities) for chunk in pieces)
            if clips_left < 0 or tokens_left < 0:
                break
            sent[index] = pieces
    return sent


def admit_chat(request: ChatRequest, engine: str, capabilities: Capabilities, share_for_history: float = 1) -> ChatJob:
    notes: list[str] = []
    tools = admit_tools(request.tools, capabilities, notes)
    rendered = _render(request.messages, capabilities, notes)
    system = [message.text for message in rendered if message.role == "system"]
    if capabilities.takes_system_prompt:
        language = LANGUAGES.get(request.language or request.answer_in or "")
        in_language = f"Answer in {language}." if language else ""
        facts = request.facts if request.needs_facts or not capabilities.recites_its_prompt else ""
        default, facts = (defuse(each, capabilities.placeholders) for each in (request.default_system_prompt, facts))
        system = [default, *system, facts, in_language]
    opening = [JobMessage("system", text)] if (text := "\n".join(filter(None, system))) else []
    exchanges = [message for message in rendered if message.role != "system"]
    in_its_language = "" if request.language else ", in the language that is spoken"
    for_a_bare_clip = _ANSWER_THE_CLIP.format(in_its_language) if capabilities.repeats_a_bare_clip else ""
    *history, question = _alternating(exchanges, for_a_bare_clip)

    wanted = request.sampling.max_tokens or _DEFAULT_REPLY_TOKENS
    least = min(wanted, _MIN_REPLY_TOKENS)
    overhead = _TEMPLATE_TOKENS + tool_tokens(tools) + sum(_tokens(message, capabilities) for message in opening)
    if overhead + _tokens(question, capabilities) + least > capabilities.context_tokens:
        # Earlier questions with empty answers were merged into this one. Drop them like any other old turn.
        newest = list(takewhile(lambda message: message.role == "user", reversed(exchanges)))
        (question,) = _alternating(newest[::-1], for_a_bare_clip)
        notes.append(_LEFT_OUT)
    needed = overhead + _tokens(question, capabilities)
    capacity = capabilities.context_tokens - needed
    if capacity < least:
        raise ContextOverflow(
            f"This question is too long for {engine}: about {needed:,} tokens, where it holds "
            f"{capabilities.context_tokens:,} with the answer. Shorten it, or send fewer pictures or tools.",
            param="messages",
        )
    # A huge max_tokens means "no limit", and must not push the whole conversation out.
    kept = _recent_turns(history, int((capacity - min(wanted, capacity // 2)) * share_for_history), capabilities)
    if len(kept) < len(history):
        notes.append(_LEFT_OUT)
    max_tokens = min(wanted, capacity - sum(_tokens(message, capabilities) for message in kept))
    sampling = replace(request.sampling, max_tokens=max_tokens)
    response_format = request.response_format and defused(request.response_format, capabilities)
    messages = (*opening, *kept, question)
    noted = tuple(dict.fromkeys(notes))
    return ChatJob(engine, messages, sampling, noted, tools, response_format, request.glanced_at, request.reading)


def _render(messages: Sequence[Message], capabilities: Capabilities, notes: list[str]) -> list[JobMessage]:
    """Convert messages to what the responder takes. Where there is too much media, the newest is kept."""
    audio = audio_to_send(messages, capabilities)
    rendered, pictures_left = [], capabilities.max_pictures
    for index, message in reversed(list(enumerate(messages))):
        is_question = index == len(messages) - 1
        sees_all = len(message.pictures) <= pictures_left
        *captions, rest = _cut_at(message.text, message.picture_offsets if sees_all else ())
        lines = [rest]
        if index not in audio and message.transcript is not None:
            lines.append(message.transcript)
            if is_question and message.clips and capabilities.max_clips:
                notes.append("This recording is longer than the model can hear, so it answered from the transcript.")
        elif index not in audio and message.clips:
            if is_question:
                raise Incompatible(
                    "The model cannot hear this recording, and no engine transcribes. Type the question instead.",
                    advice='Add an engine with role "listen".',
                )
            lines.append("(an earlier recording)")
            notes.append("An earlier recording was left out: the model cannot hear that many.")
        shown = message.pictures[len(message.pictures) - min(pictures_left, len(message.pictures)) :]
        pictures_left -= len(shown)
        if len(shown) < len(message.pictures):
            lines.insert(0, "(an earlier picture)")
            sight = f"sees {capabilities.max_pictures} at a time" if capabilities.max_pictures else "cannot see"
            notes.append(f"An earlier picture was left out: the model {sight}.")
        text = "\n".join(line for line in lines if line.strip())
        if is_question and not (text or shown or index in audio):  # the listener found no words in it
            raise BadInput(NO_SPEECH, code="no_speech")
        wavs = tuple(to_wav(chunk, LISTEN_RATE) for chunk in audio.get(index, ()))
        jpegs, before_each = [], []
        for picture, caption in zip(shown, captions or [""] * len(shown), strict=True):
            pages = picture.more_pages[:pictures_left]
            pictures_left -= len(pages)
            if len(pages) < len(picture.more_pages):
                notes.append(f"The pages after page {len(pages) + 1} were left out: the model sees no more at a time.")
            jpegs += [picture.jpeg, *pages]
            before_each += [defuse(caption, capabilities.placeholders), *[""] * len(pages)]
        steps = admit_steps(message.steps, capabilities)
        if not capabilities.takes_tools:
            text, steps = "\n".join(filter(None, [text, in_words(steps)])), ()
        if message.picture_text and (shown or not message.pictures):
            text = f"{message.picture_text}\n\n{text or _DESCRIBE}"
        text = defuse(text, capabilities.placeholders)
        rendered.append(JobMessage(message.role, text, tuple(jpegs), wavs, tuple(before_each), steps))
    return rendered[::-1]


def _cut_at(text: str, offsets: Sequence[int]) -> list[str]:
    return [text[start:end].strip("\n") for start, end in pairwise([0, *offsets, len(text)])] if offsets else [text]


def _alternating(messages: list[JobMessage], for_a_bare_clip: str) -> list[JobMessage]:
    """Merge messages so that the user starts and the roles alternate, which Gemma's template requires."""
    merged = []
    said = (message for message in messages if message.text or message.jpegs or message.wavs or message.steps)
    for role, group in groupby(said, key=lambda message: message.role):
        *unanswered, last = group
        in_a_row = [*(replace(m, text="\n".join(filter(None, [m.text, in_words(m.steps)]))) for m in unanswered), last]
        texts, jpegs, wavs, captions = zip(*((m.text, m.jpegs, m.wavs, m.captions) for m in in_a_row), strict=True)
        if not (text := "\n".join(filter(None, texts))) and not any(sum(captions, ())):
            text = for_a_bare_clip if any(wavs) else _DESCRIBE
        merged.append(JobMessage(role, text, sum(jpegs, ()), sum(wavs, ()), sum(captions, ()), last.steps))
    return merged if merged[0].role == "user" else [JobMessage("user", "Hello."), *merged]


def _recent_turns(history: list[JobMessage], capacity: int, capabilities: Capabilities) -> list[JobMessage]:
    """Keep the newest question-and-answer pairs that fit. The one with the latest picture has priority."""
    turns = [history[at : at + 2] for at in range(0, len(history), 2)]
    with_pictures = [index for index, turn in enumerate(turns) if turn[0].jpegs][-1:]
    kept = set()
    for index in [*with_pictures, *reversed(range(len(turns)))]:
        cost = 0 if index in kept else sum(_tokens(message, capabilities) for message in turns[index])
        if cost <= capacity:
            capacity -= cost
            kept.add(index)
        elif index not in with_pictures:
            # Drop several turns at once, so that the prompt's prefix, and its cache, stay valid for the next few turns.
            step = _TURNS_DROPPED_AT_ONCE if len(kept) >= 2 * _TURNS_DROPPED_AT_ONCE else 1
            kept = {at for at in kept if at // step > index // step or at in with_pictures}
            break
    return [message for index in sorted(kept) for message in turns[index]]


def _tokens(message: JobMessage, capabilities: Capabilities) -> int:
    clips = sum(_clip_tokens(len(wav) // 2, capabilities) for wav in message.wavs)
    words = estimate_tokens(message.text + "".join(message.captions)) + step_tokens(message.steps)
    return _TOKENS_PER_MESSAGE + words + len(message.jpegs) * capabilities.picture_tokens + clips


def _clip_tokens(samples: int, capabilities: Capabilities) -> int:
    return 6 + max(
        capabilities.clip_tokens_at_least, math.ceil(samples / LISTEN_RATE * capabilities.clip_tokens_per_second)
    )

"""doctor's checks of each engine: real turns, whose results must be right."""

import re
from difflib import SequenceMatcher

from assets import ASSETS
from backend.booth import Booth
from backend.commands.doctor.findings import Findings
from backend.commands.doctor.turns import VISITOR, run_turn
from backend.config.profile import HELPER_ROLES
from backend.config.showcase import Showcase
from backend.engines.engine import Engine
from backend.errors import BadInput, SetupError
from backend.gate.capabilities import Capabilities, Task
from backend.gate.requests import ChatRequest, ListenRequest, Sampling, VoiceRequest
from backend.media.output import PCM_BYTES_PER_SECOND, speech_file

# Each is the question, the recording of it, its picture, and the word that a right answer has.
_QUESTIONS = (
    ("What is the capital of France?", "capital.flac", None, "paris"),
    ("What color is the house?", "colour.flac", "house.png", "red"),
)
_SENTENCES = {
    "en": "Good morning, the weather is very nice today.",
    "de": "Guten Morgen, das Wetter ist heute sehr schön.",
    "es": "Buenos días, hoy hace muy buen tiempo.",
    "fr": "Bonjour, il fait très beau aujourd'hui.",
    "it": "Buongiorno, oggi il tempo è molto bello.",
    "nl": "Goedemorgen, het is vandaag heel mooi weer.",
    "pl": "Dzień dobry, dzisiaj jest bardzo ładna pogoda.",
    "pt": "Bom dia, o tempo está muito bom hoje.",
    "ru": "Доброе утро, сегодня очень хорошая погода.",
}
_LEAST_LIKENESS = 0.8  # of the letters


async def check_engine(findings: Findings, booth: Booth, engine: Engine, is_replaced: bool) -> None:
    subject = f"Engine {engine.name}"
    for replica in engine.replicas:
        if replica.status.state != "ready":
            where = replica.client.url if engine.spec.urls else f"see {booth.settings.data_dir / 'logs'}"
            instead = " Its fallback answers instead." if is_replaced else ""
            (findings.warn if instead else findings.fail)(subject, f"{replica.status.for_the_owner}{instead} ({where})")
    if engine.status.state == "ready" and engine.capabilities and engine.spec.role not in HELPER_ROLES:
        check = {"listen": _check_listener, "respond": _check_responder, "speak": _check_speaker}[engine.spec.role]
        with findings.checking(subject):
            await check(findings, subject, booth, engine.name, engine.capabilities)
    for advice in engine.kind.advice:
        findings.warn(subject, advice)


async def _check_listener(
    findings: Findings, subject: str, booth: Booth, name: str, capabilities: Capabilities
) -> None:
    said, recording, _, _ = _QUESTIONS[0]
    outcome = await run_turn(
        booth.turns.transcribe(await booth.decoder.clip(_example(recording)), VISITOR, ListenRequest(model=name))
    )
    if not _are_alike(outcome.heard, said):
        raise SetupError(f"{capabilities.model} heard {outcome.heard!r} for {said!r}. Check the model in the profile.")
    findings.ok(subject, f"{capabilities.model} heard {outcome.heard!r} ({outcome.seconds:.1f} s)")


async def _check_responder(
    findings: Findings, subject: str, booth: Booth, name: str, capabilities: Capabilities
) -> None:
    is_spoken = bool(capabilities.max_clips or booth.fleet.loaded("listen"))
    for question, recording, picture, right in _QUESTIONS:
        if picture and not capabilities.max_pictures:
            continue
        pictures, clips = [_example(picture)] if picture else [], [_example(recording)] if is_spoken else []
        message = await booth.decoder.message("user", "" if is_spoken else question, pictures, clips)
        # The built-in prompt, because the owner's may rightly keep the model from these questions.
        request = ChatRequest(
            (message,), name, Sampling(64, temperature=0), default_system_prompt=Showcase().system_prompt
        )
        outcome = await run_turn(booth.turns.chat(request, VISITOR))
        asked = f"{'the spoken' if is_spoken else 'the typed'} {question!r}{' about a picture' if picture else ''}"
        result = f"{capabilities.model} answered {asked} with {outcome.text!r}"
        if right in re.findall(r"\w+", outcome.text.lower()):
            findings.ok(subject, f"{result} ({outcome.seconds:.1f} s)")
        else:
            findings.fail(subject, f"{result}, which lacks {right!r}. Check its model and family in the profile.")


async def _check_speaker(findings: Findings, subject: str, booth: Booth, name: str, capabilities: Capabilities) -> None:
    languages = dict(zip(capabilities.presets, capabilities.preset_languages, strict=False))
    style = "A calm, clear voice." if capabilities.task == Task.DESIGN else None
    for voice in capabilities.presets or ("default",):
        with findings.checking(subject):
            language = languages.get(voice, "en")
            sentence = _SENTENCES.get(language, "1, 2, 3, 4, 5.")
            request = VoiceRequest(voice, name, instructions=style, language=language)
            spoken = await run_turn(booth.turns.speak(sentence, request, VISITOR))
            result = f"{capabilities.model} spoke for {len(spoken.pcm) / PCM_BYTES_PER_SECOND:.1f} s as {voice}"
            try:
                clip = await booth.decoder.clip(speech_file(spoken.pcm, "wav"))
            except BadInput as error:
                raise SetupError(f"{result}, but that is not speech. Check its model in the profile.") from error
            if not booth.fleet.loaded("listen") or language not in _SENTENCES:
                findings.warn(subject, f"{result}. Its words were not checked, for want of a listener or a sentence.")
            elif _are_alike(
                heard := (await run_turn(booth.turns.transcribe(clip, VISITOR, ListenRequest(language)))).heard,
                sentence,
            ):
                findings.ok(subject, f"{result}, and was heard as {heard!r} ({spoken.seconds:.1f} s)")
            else:
                findings.fail(subject, f"{result}, and {sentence!r} was heard as {heard!r}. Choose another voice.")


def _example(name: str) -> bytes:
    return (ASSETS / "examples" / name).read_bytes()


def _are_alike(heard: str, said: str) -> bool:
    first, second = (re.sub(r"\W", "", text.lower()) for text in (heard, said))
    return SequenceMatcher(None, first, second).ratio() >= _LEAST_LIKENESS

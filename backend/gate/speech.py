"""The gate for speech: resolves the task, checks it against the loaded checkpoints, and freezes the job."""

import re
import textwrap
from dataclasses import dataclass, replace

from backend.errors import BadInput, Incompatible
from backend.gate.capabilities import Capabilities, CapabilitiesByEngine, Task
from backend.gate.jobs import Reference, SpeechJob, Voicing
from backend.gate.requests import VoiceRequest
from backend.gate.text import check_length, defuse, well_formed
from backend.text.clauses import LONGEST_CLAUSE, split_clauses, spoken_length
from backend.text.languages import language_names, likeliest_language
from backend.text.normalisation import as_spoken

LONGEST_INSTRUCTIONS = 500
_MAX_JOB_CHARACTERS = LONGEST_CLAUSE * 5 // 4  # so that an ordinary clause with a date or a unit in it stays whole

_DOES = {
    Task.PRESET: "preset voices (CustomVoice)",
    Task.CLONE: "cloned voices (Base)",
    Task.DESIGN: "voices designed from a description (VoiceDesign)",
}
_TO_LOAD = {
    Task.PRESET: "Piper or a Qwen3-TTS CustomVoice checkpoint",
    Task.CLONE: "the voice match, Pocket TTS or a Qwen3-TTS Base checkpoint",
    Task.DESIGN: "a Qwen3-TTS VoiceDesign checkpoint",
}


@dataclass(frozen=True)
class Route:
    """The engine, task and voice label that a speech request resolved to."""

    engine: str
    task: Task
    label: str | None


def route_speech(
    request: VoiceRequest, is_stored: bool, loaded: CapabilitiesByEngine, named: CapabilitiesByEngine
) -> Route:
    """Choose the engine, task and voice label for a request.

    `loaded` is every speech engine, and `named` those that the request allows.
    `is_stored` says that the voice is one of the visitor's or a bundled one.
    """
    if not loaded:
        raise Incompatible(
            "This booth has no voice. Ask for text only.", param="voice", advice='Add an engine with role "speak".'
        )
    task, label = _effective_task(request, is_stored, loaded, named)
    _check_fields(request, task, label)
    able = {name: capabilities for name, capabilities in named.items() if capabilities.task == task}
    if label:
        able = {name: capabilities for name, capabilities in able.items() if label in _labels(capabilities, task)}
    if not able:
        needs = f"This needs {_DOES[task]}. {describe(named)}"
        if _any_can(loaded, task, label):
            raise Incompatible(f'{needs} Leave out "model", or choose another voice.', param="voice")
        raise Incompatible(f"{needs} Choose another voice.", param="voice", advice=f"Load {_TO_LOAD[task]}.")
    objections = {name: _objection(request, capabilities, label) for name, capabilities in able.items()}
    for name, objection in objections.items():
        if objection is None:
            preset = _default_preset(able[name], request.language) if task == Task.PRESET else None
            return Route(name, task, label or preset)
    raise next(objection for objection in objections.values() if objection)


def freeze_voicing(
    request: VoiceRequest, route: Route, capabilities: Capabilities, reference: Reference | None
) -> Voicing:
    """Build a route's `Voicing`. If it clones, `reference` is that of the stored, inline or default bundled voice."""
    if reference and request.x_vector_only and capabilities.takes_x_vector:
        reference = replace(reference, text=None)
    elif reference and reference.text:
        reference = replace(reference, text=defuse(reference.text, capabilities.placeholders))
    instructions = defuse(request.instructions, capabilities.placeholders) if request.instructions else None
    languages = _languages(capabilities, route.label)
    return Voicing(
        route.engine, route.task, route.label, reference, instructions, request.speed, request.language, languages
    )


def admit_text(text: str, voicing: Voicing) -> tuple[list[str], str]:
    """Split a finished text into clauses. Return them with their language: the stated one, or else the likeliest."""
    clauses = split_clauses(well_formed(text))
    if not clauses:
        raise BadInput(
            "This text has nothing to read aloud: no words outside code blocks and emoji. Add some.", param="input"
        )
    return clauses, voicing.language or likeliest_language(" ".join(clauses), next(iter(voicing.languages), "en"))


def wrong_language(voicing: Voicing, language: str) -> Incompatible:
    return Incompatible(
        f"This voice speaks {language_names(voicing.languages)}, and the text looks like "
        f"{language_names([language])}. Choose another voice, or state the language if that is wrong.",
        param="input",
    )


def admit_clause(voicing: Voicing, clause: str) -> list[SpeechJob]:
    """Normalise a clause and return its speech jobs: several, if spelling it out made it too long for one."""
    clause = _respelled(clause, voicing.spellings)
    # Digits are read in the language that the engine is told, and otherwise in the reference's.
    usual = voicing.usual_language or next(iter(voicing.languages), "en")
    language = voicing.language or likeliest_language(clause, usual, voicing.languages)
    if language == "en":
        clause = as_spoken(clause)
    parts = textwrap.wrap(clause, _MAX_JOB_CHARACTERS, break_on_hyphens=False) or [clause]
    return [_job(voicing, part, language) for part in parts]


def _job(voicing: Voicing, clause: str, language: str | None) -> SpeechJob:
    # Slow speech takes about 0.1 s a letter. Digits, symbols and capitals may each be a word.
    spelled_out = sum(not (character.islower() or character in " .,") and character < "\u2e80" for character in clause)
    longest = (3 + 0.15 * spoken_length(clause) + 0.7 * spelled_out) / min(voicing.speed, 1)
    return SpeechJob(voicing, defuse(clause, ()), language, longest)


def describe(loaded: CapabilitiesByEngine) -> str:
    parts = []
    for name, capabilities in loaded.items():
        voices = f": {', '.join(capabilities.presets)}" if capabilities.presets else ""
        does = _DOES[capabilities.task] if capabilities.task else "nothing"
        parts.append(f"{name} ({capabilities.model}), which does {does}{voices}")
    return f"Loaded: {'; '.join(parts) or 'nothing yet'}."


def _respelled(text: str, spellings: tuple[tuple[str, str], ...]) -> str:
    """Apply the owner's respellings to whole words, ignoring case, longest first and in one pass."""
    pairs = sorted(spellings, key=lambda pair: -len(pair[0]))
    pattern = "|".join(f"({re.escape(word)})" for word, _ in pairs) or "(?!)"
    return re.sub(rf"(?i)(?<!\w)(?:{pattern})(?!\w)", lambda found: pairs[(found.lastindex or 1) - 1][1], text)


def _effective_task(
    request: VoiceRequest, is_stored: bool, loaded: CapabilitiesByEngine, named: CapabilitiesByEngine
) -> tuple[Task, str | None]:
    """Return the task that the voice implies, and the label to send. A stated task must agree with it."""
    label = (request.voice or "default").lower()
    if request.ref_audio is not None:
        if is_stored:
            raise BadInput("Give either a stored voice or ref_audio, not both.", param="ref_audio")
        # The recording is the voice. Do not send a label with it, because servers have keyed caches on the label.
        task, kind, sent = Task.CLONE, "A reference recording", None
    elif label == "default":
        return request.task or _default_task(request, named), None
    elif _any_can(loaded, Task.PRESET, label):
        task, kind, sent = Task.PRESET, f'The preset "{label}"', label
    elif is_stored:
        task, kind, sent = Task.CLONE, "A stored voice", None
    elif any(label in capabilities.server_voices for capabilities in loaded.values()):
        task, kind, sent = Task.CLONE, "A voice stored on the server", label
    else:
        raise Incompatible(
            f'There is no voice "{label[:60]}". {describe(loaded)} Use "default", or one of GET /v1/audio/voices.',
            param="voice",
            code="unknown_voice",
        )
    if request.task not in (None, task):
        raise BadInput(
            f"{kind} means task_type {task}, but {request.task} was asked for. Change one, or leave task_type out.",
            param="task_type",
            code="task_contradicts_voice",
        )
    return task, sent


def _default_task(request: VoiceRequest, named: CapabilitiesByEngine) -> Task:
    """Choose the task for the default voice, from those that the engines offer for this request."""
    if request.x_vector_only:
        return Task.CLONE
    offered = {
        capabilities.task
        for capabilities in named.values()
        if capabilities.takes_instructions or not request.instructions
    }
    return next((task for task in Task if task in offered), next(iter(named.values())).task or Task.PRESET)


def _check_fields(request: VoiceRequest, task: Task, label: str | None) -> None:
    if request.ref_text and request.ref_audio is None:
        raise BadInput("ref_text holds the words of ref_audio. Send both, or neither.", param="ref_text")
    if request.x_vector_only and (task != Task.CLONE or label):
        raise BadInput("x_vector_only_mode is for cloning from a recording. Leave it out.", param="x_vector_only_mode")
    if task == Task.DESIGN and not request.instructions:
        raise BadInput(
            "A designed voice needs a description. Say how it should sound, in instructions.", param="instructions"
        )
    check_length(request.instructions or "", LONGEST_INSTRUCTIONS, "instructions")


def _objection(request: VoiceRequest, capabilities: Capabilities, label: str | None) -> Incompatible | None:
    """Return an error if the request has an option that this engine would ignore or reject."""
    if request.instructions and not capabilities.takes_instructions:
        return Incompatible(
            f"{capabilities.model} cannot follow style instructions. Leave them out.", param="instructions"
        )
    if request.speed != 1 and not capabilities.takes_speed:
        return Incompatible(f"{capabilities.model} speaks at one speed only. Leave speed out.", param="speed")
    languages = _languages(capabilities, label)
    if request.language and languages and request.language not in languages:
        return Incompatible(
            f"This voice speaks {language_names(languages)}, not {language_names([request.language])}. "
            "Choose another voice or language.",
            param="language",
        )
    return None


def _any_can(loaded: CapabilitiesByEngine, task: Task, label: str | None) -> bool:
    return any(
        capabilities.task == task and (not label or label in _labels(capabilities, task))
        for capabilities in loaded.values()
    )


def _labels(capabilities: Capabilities, task: Task) -> tuple[str, ...]:
    return capabilities.presets if task == Task.PRESET else capabilities.server_voices


def _languages(capabilities: Capabilities, preset: str | None) -> tuple[str, ...]:
    own = dict(zip(capabilities.presets, capabilities.preset_languages, strict=False)).get(preset or "")
    return (own,) if own else capabilities.languages


def _default_preset(capabilities: Capabilities, language: str | None) -> str:
    return next(
        (preset for preset in capabilities.presets if language in _languages(capabilities, preset)),
        capabilities.presets[0],
    )

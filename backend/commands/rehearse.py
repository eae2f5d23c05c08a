"""omnibooth rehearse: puts the owner's questions to the showcase, and scores the answers."""

from dataclasses import replace
from pathlib import Path

from backend.api.serving import check_data_dir
from backend.booth import Booth
from backend.commands.auto_profile import choose_profile
from backend.commands.doctor.turns import Outcome, run_turn
from backend.commands.download import until_settled
from backend.config.hardware import find_card
from backend.config.profile import built_in_profiles
from backend.config.settings import Settings
from backend.engines.fleet import Fleet
from backend.errors import BoothError, SetupError
from backend.gate.requests import ChatRequest
from backend.showcase.edit_store import EditedShowcase
from backend.showcase.question_files import MUST_DECLINE, Question, read_questions, scores
from backend.voices.catalogue import default_reference


async def rehearse(settings: Settings, questions: Path) -> bool:
    """Asks and scores every question, and returns whether none was missed."""
    asked, edited = read_questions(questions, with_media=True), EditedShowcase.open(settings)
    if not any(question.expected for question in asked):
        print(f'{questions} has no column named "answer", so nothing is scored.\n')
    check_data_dir(settings)
    profile = choose_profile(settings, card := find_card())
    showcase = edited.showcase
    has_pictures, has_clips = any(each.picture for each in asked), any(each.clip for each in asked)
    only_quotes = showcase.documents and showcase.answers == "quote" and not showcase.faq  # a model judges those
    roles = {"respond": has_pictures or not only_quotes, "listen": has_clips}
    needed = {name: spec for name, spec in profile.engines.items() if roles.get(spec.role)}
    named = [name for name, spec in needed.items() if spec.role == "respond" and not spec.only_pictures]
    # A built-in profile's responders share the work. The owner's own stand side by side.
    is_the_owners = settings.respond or profile.name not in built_in_profiles()
    models: list[str | None] = [*named] if is_the_owners and len(named) > 1 else [None]
    fleet = Fleet(replace(profile, engines=needed), settings, card, default_reference())
    unlimited = settings.model_copy(update={"public_turns_a_minute": 10**6})
    booth = Booth(unlimited, fleet, edited)
    async with booth.running():
        await until_settled(fleet)
        if failures := await booth.until_prepared():
            raise SetupError(" ".join(failures))
        for warning in booth.loader.warnings():
            print(f"{warning}\n")
        for model in models if showcase.documents else ():
            print(f"{booth.reader.way(booth.loader.loaded, model).why}\n")
        marks = [[await _ask(booth, question, model) for model in models] for question in asked]
    for model, its in zip(models, zip(*marks, strict=True), strict=True):
        for line in scores(asked, its):
            print(f"{model}: {line}" if model else line)
    return all(map(all, marks))


async def _ask(booth: Booth, question: Question, model: str | None) -> bool:
    """Asks one question, with no history."""
    files = [each for each in (question.picture, question.clip) if each]
    title = " ".join(
        filter(None, [f"[{model}]" if model else "", question.text, *(f"({each.name})" for each in files)])
    )
    try:
        pictures, clips = ([each.read_bytes()] if each else [] for each in (question.picture, question.clip))
        message = await booth.decoder.message("user", question.text, pictures, clips)
        request = ChatRequest((message,), model, as_showcase=True, is_a_trial=True)
        outcome: Outcome = await run_turn(booth.turns.chat(request, "rehearsal"))
    except (BoothError, OSError) as error:
        print(f"FAIL  {title}\n      {getattr(error, 'message', error)}\n", flush=True)
        return False
    is_right = not question.expected or question.is_met_by(outcome.text, outcome.verdict.declined)
    sources = "; ".join(dict.fromkeys(source.label for source in outcome.verdict.sources))
    facts = [sources or ("declined" if outcome.verdict.declined else "no source"), f"{outcome.seconds:.2f} s"]
    facts += [f'heard "{outcome.heard}"'] if outcome.heard else []
    if not is_right:
        facts.append("expected " + ("a decline" if question.expected == MUST_DECLINE else question.expected))
    mark = "" if not question.expected else "ok" if is_right else "MISS"
    print(f"{mark:6}{title}\n      {' '.join(outcome.text.split())}\n      ({' · '.join(facts)})\n", flush=True)
    return is_right

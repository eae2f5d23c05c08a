"""omnibooth rehearse: puts the owner's questions to the showcase, and scores the answers."""

from dataclasses import replace
from pathlib import Path

from backend.api.serving import check_data_dir
from backend.booth import Booth
from backend.commands.auto_profile import choose_profile
from backend.commands.doctor.turns import Outcome, run_turn
from backend.commands.download import until_settled
from backend.config.hardware import find_card
from backend.config.settings import Settings
from backend.engines.fleet import Fleet
from backend.errors import BoothError, SetupError
from backend.gate.requests import ChatRequest, Message
from backend.showcase.edit_store import EditedShowcase
from backend.showcase.question_files import MUST_DECLINE, Question, read_questions, scores
from backend.voices.catalogue import default_reference


async def rehearse(settings: Settings, questions: Path) -> bool:
    """Asks and scores every question, and returns whether none was missed."""
    asked, edited = read_questions(questions), EditedShowcase.open(settings)
    if not any(question.expected for question in asked):
        print(f'{questions} has no column named "answer", so nothing is scored.\n')
    check_data_dir(settings)
    profile = choose_profile(settings, card := find_card())
    showcase = edited.showcase
    only_quotes = showcase.documents and showcase.answers == "quote" and not showcase.faq  # a model judges those
    needed = {name: spec for name, spec in profile.engines.items() if spec.role == "respond" and not only_quotes}
    fleet = Fleet(replace(profile, engines=needed), settings, card, default_reference())
    unlimited = settings.model_copy(update={"public_turns_a_minute": 10**6})
    booth = Booth(unlimited, fleet, edited)
    async with booth.running():
        await until_settled(fleet)
        if failures := await booth.until_prepared():
            raise SetupError(" ".join(failures))
        for warning in booth.loader.warnings():
            print(f"{warning}\n")
        if showcase.documents:
            print(f"{booth.reader.way(booth.loader.loaded).why}\n")
        marks = [await _ask(booth, question) for question in asked]
    for line in scores(asked, marks):
        print(line)
    return all(marks)


async def _ask(booth: Booth, question: Question) -> bool:
    """Asks one question, with no history."""
    try:
        request = ChatRequest((Message("user", question.text),), as_showcase=True, is_a_trial=True)
        outcome: Outcome = await run_turn(booth.turns.chat(request, "rehearsal"))
    except BoothError as error:
        print(f"FAIL  {question.text}\n      {error.message}\n", flush=True)
        return False
    is_right = not question.expected or question.is_met_by(outcome.text, outcome.verdict.declined)
    sources = "; ".join(dict.fromkeys(source.label for source in outcome.verdict.sources))
    facts = [sources or ("declined" if outcome.verdict.declined else "no source"), f"{outcome.seconds:.2f} s"]
    facts += (
        [] if is_right else ["expected " + ("a decline" if question.expected == MUST_DECLINE else question.expected)]
    )
    mark = "" if not question.expected else "ok" if is_right else "MISS"
    print(f"{mark:6}{question.text}\n      {' '.join(outcome.text.split())}\n      ({' · '.join(facts)})\n", flush=True)
    return is_right

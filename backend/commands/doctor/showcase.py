"""doctor's checks of the page that visitors will get: its files, its tabs and its examples."""

from backend.booth import Booth
from backend.commands.doctor.findings import Findings
from backend.commands.doctor.turns import VISITOR, run_turn
from backend.config.settings import Settings
from backend.config.showcase import Showcase, Tab
from backend.errors import SetupError
from backend.gate.capabilities import Task
from backend.gate.requests import ChatRequest
from backend.showcase.edit_store import EditedShowcase, EditStore
from backend.showcase.edits import Edits
from backend.showcase.homes import find_home
from backend.showcase.loaded import LoadedShowcase

_ANSWERS, _HEARS, _SEES, _SPEAKS = "answers", "hears", "answers about pictures", "speaks"
_NEEDS: dict[Tab, tuple[str, ...]] = {
    "talk": (_ANSWERS, _HEARS, _SPEAKS),
    "pictures": (_SEES,),
    "voices": (_SPEAKS,),
}


def read_showcase(findings: Findings, settings: Settings) -> EditedShowcase:
    """Returns the owner's showcase, or an empty one after reporting why it cannot be read."""
    with findings.checking("Showcase"):
        showcase = LoadedShowcase.read((edited := EditedShowcase.open(settings)).showcase).showcase
        findings.ok("Showcase", f'"{showcase.title}", with {len(showcase.examples)} examples')
        return edited
    return EditedShowcase(EditStore(find_home(settings)), Showcase(tabs=("engine_room",), examples=()), Edits())


async def check_policy(findings: Findings, booth: Booth) -> None:
    for failure in (failures := await booth.loader.prepared()):
        findings.fail("Showcase", failure)
    for warning in booth.warnings():
        findings.warn("Showcase", warning)
    if booth.showcase.documents and not failures:
        findings.ok("Documents", "They are indexed. Try your questions with omnibooth rehearse")


def check_tabs(findings: Findings, booth: Booth) -> list[Tab]:
    """Reports tabs that lack their engines, and returns the others."""
    listeners, responders, speakers = (booth.fleet.loaded(role).values() for role in ("listen", "respond", "speak"))
    has = {
        _ANSWERS: bool(responders),
        _HEARS: bool(listeners) or any(capabilities.max_clips for capabilities in responders),
        _SEES: any(capabilities.max_pictures for capabilities in responders),
        _SPEAKS: bool(speakers),
    }
    working: list[Tab] = []
    for tab in dict.fromkeys(booth.showcase.tabs):
        if missing := [need for need in _NEEDS.get(tab, ()) if not has[need]]:
            cure = 'Add one to the profile, or leave the tab out of "tabs" in a showcase file.'
            findings.fail(f"Tab {tab}", f"No working engine {', and none '.join(missing)}. {cure}")
        elif tab == "compare" and len(responders) < 2:
            if "tabs" in booth.showcase.model_fields_set:  # a missing tab is a failure only if the owner listed it
                findings.warn(f"Tab {tab}", "It needs two engines that answer. Add one to the profile.")
        else:
            working.append(tab)
    if "voices" in working and not any(capabilities.task == Task.CLONE for capabilities in speakers):
        findings.warn("Tab voices", "No engine clones, so it offers no cloning.")
    if working:
        findings.ok("Tabs", f"{', '.join(working)} have what they need")
    return working


async def check_examples(findings: Findings, booth: Booth, working: list[Tab]) -> None:
    """Asks each example, and prints the answer for the owner to judge."""
    for example in booth.showcase.examples:
        with findings.checking(subject := f'Example "{example.label}"'):
            pictures, clips = ([file.read_bytes()] if file else [] for file in (example.picture, example.audio))
            message = await booth.decoder.message("user", example.question, pictures, clips)
            if example.tab not in booth.showcase.tabs and booth.settings.showcase:
                findings.warn(subject, f'Nobody sees it, because "{example.tab}" is not among the tabs.')
            elif example.tab in working:
                request = ChatRequest((message,), as_showcase=True, is_a_trial=True)
                if not (outcome := await run_turn(booth.turns.chat(request, VISITOR))).text:
                    raise SetupError("Its answer is empty. Reword it, or remove it.")
                heard = f"heard {outcome.heard!r}, " if outcome.heard else ""
                findings.ok(subject, f"{heard}answered {outcome.text!r} ({outcome.seconds:.1f} s)")

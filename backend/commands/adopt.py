"""omnibooth adopt: moves edits and log rows that are stored elsewhere into a showcase."""

from backend.api.serving import check_data_dir, claim_data_dir
from backend.config.settings import Settings
from backend.console.question_log import QuestionLog
from backend.console.votes import Votes
from backend.errors import BoothError, SetupError
from backend.showcase.edit_store import EditedShowcase
from backend.showcase.homes import mark_home
from backend.showcase.loaded import LoadedShowcase
from backend.strays import find_strays, finish_taking_over, merged, read_edits


async def adopt(settings: Settings, name: str | None) -> None:
    if not settings.showcase:
        raise SetupError("Name the showcase that takes them over, with --showcase.")
    check_data_dir(settings)
    if not claim_data_dir(settings, alone=True):
        raise SetupError("A booth is running on this data folder. Stop it first, or use its console's Changes tab.")
    ours, strays = EditedShowcase.open(settings), find_strays(settings)
    if not strays:
        return print(f"{settings.data_dir} has nothing to take over.")
    if len(named := [each for each in strays if name in (None, each.name)]) != 1:
        raise SetupError("\n".join(["Name one of these:", *(f"{each.name}: {each.description}" for each in strays)]))
    theirs, uploads = read_edits(named[0], ours.file)
    store, edits = ours.store, merged(theirs, ours.edits)
    try:
        mark_home(settings, store.home)
        store.put_uploads(uploads)
        try:
            LoadedShowcase.read(EditedShowcase(store, ours.file, edits).showcase)  # the booth must start with them
            store.write(edits, ours.edits)
        except SetupError:
            store.delete_uploads(uploads.keys() - ours.edits.uploads)
            raise
        await finish_taking_over(named[0], QuestionLog(store.home), Votes(store.home))
    except (BoothError, OSError) as error:
        raise SetupError(f"They could not be moved: {error}") from error
    print(
        f"{settings.showcase} now has {len(theirs.changes)} more edit(s) and {named[0].rows:,} more row(s) in its log."
    )

"""The Talk and Pictures tabs. They ask the same of the booth, and differ in their template and script."""

from backend.booth import Booth
from backend.media.languages import LANGUAGES
from ui.asking import Asking
from ui.panel import panel


def conversation_tab(name: str, booth: Booth) -> None:
    asking = Asking(booth)
    panel(
        name, [asking.picture, asking.forget], [asking.ask, asking.look], showcase=booth.showcase, languages=LANGUAGES
    )

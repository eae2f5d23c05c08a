"""The Talk tab."""

from backend.booth import Booth
from backend.media.languages import LANGUAGES
from ui.asking import Asking
from ui.panel import panel


def talk_tab(booth: Booth) -> None:
    asking = Asking(booth)
    panel(
        "talk", [asking.picture, asking.forget], [asking.ask, asking.look], showcase=booth.showcase, languages=LANGUAGES
    )

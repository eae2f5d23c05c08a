"""The Pictures tab."""

from backend.booth import Booth
from backend.media.languages import LANGUAGES
from ui.asking import Asking
from ui.panel import panel


def pictures_tab(booth: Booth) -> None:
    asking = Asking(booth)
    panel(
        "pictures",
        [asking.picture, asking.forget],
        [asking.ask, asking.look],
        showcase=booth.showcase,
        languages=LANGUAGES,
    )

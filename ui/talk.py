"""The Talk tab."""

from backend.booth import Booth
from backend.media.languages import LANGUAGES
from backend.showcase import Showcase
from ui.asking import Asking
from ui.panel import panel


def talk_tab(booth: Booth, showcase: Showcase) -> None:
    asking = Asking(booth, showcase)
    panel("talk", [asking.picture, asking.forget], [asking.ask, asking.look], showcase=showcase, languages=LANGUAGES)

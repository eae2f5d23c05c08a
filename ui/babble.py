"""The slider that mixes a hall's talk into a clip, for the tabs that compare listeners."""

import asyncio
import math

import gradio as gr

from backend.media.babble import with_babble
from ui.visitor import Visitor


def babble_slider() -> gr.Slider:
    label = "Babble, in % of the speech's level"
    return gr.Slider(0, 100, 0, step=5, label=label, buttons=[], interactive=True, elem_classes="babble")


async def in_babble(visitor: Visitor, clip_id: str, percent: float | None) -> tuple[str, str]:
    """Returns the id of the clip with babble mixed in, and a few words that describe it."""
    booth = visitor.booth
    clip = booth.media.clip(visitor.token, clip_id)
    length = f"{clip.seconds:.0f} s"
    if not (percent and percent > 0):
        return clip_id, length
    decibels = 20 * math.log10(100 / min(percent, 100))
    mixed = await booth.decoder.clip_of(await asyncio.to_thread(with_babble, clip, decibels))
    return booth.media.put(visitor.token, mixed), f"{length}, babble −{decibels:.0f} dB"

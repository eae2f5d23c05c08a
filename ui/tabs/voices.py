"""The Voices tab: three ways to get a voice, and a card on which any voice says any text."""

from typing import Any

import gradio as gr

from backend.booth import Booth
from backend.gate.capabilities import Task
from ui.components import Player
from ui.confirming import confirmed
from ui.layout import Choice, Page, button
from ui.visitor import in_browser, on
from ui.voices.cloning import CloningForm
from ui.voices.own_voice import own_voice_form
from ui.voices.playing import CONVERSATION, SAMPLE, play, read_aloud

LABEL = "Voices"

_MODES = {Task.CLONE: "Clone", Task.PRESET: "Presets", Task.DESIGN: "Design"}


def is_possible(booth: Booth) -> bool:
    return booth.fleet.has("speak")


def build(page: Page) -> None:
    booth, language = page.booth, page.language_picker(render=False)
    with gr.Row(elem_classes="two-up"):
        with gr.Column(elem_classes=["card", "fields"]):
            mode = Choice([], label="Kind of voice", container=False, interactive=True, elem_classes="modes")
            nothing = gr.Markdown("No speech model is ready yet.", elem_classes="hint")
            with gr.Column(visible=False) as cloning_part:
                cloning = CloningForm(page)
            with gr.Column(visible=False) as preset_part:
                gr.Markdown("## Pick a ready-made voice.")
                preset = Choice([], label="Presets", container=False, interactive=True, elem_classes="presets")
                style = gr.Textbox(label="Style", placeholder="For example: slowly, and full of wonder", max_length=500)
            with gr.Column(visible=False) as design_part:
                gr.Markdown("## Describe a voice.")
                hint = "For example: a warm, low voice of an old sailor"
                description = gr.Textbox(label="How it sounds", placeholder=hint, lines=4, max_length=500)
        with gr.Column(elem_classes=["card", "fields", "hearing"]):
            gr.Markdown("## Hear it.")
            voice = page.voice_picker("Voice, here and in every tab", text_only=False)
            play_clone = own_voice_form(page, voice, language)
            text = gr.Textbox(SAMPLE, label="New text for the voice to say", lines=2, max_lines=8, interactive=True)
            with gr.Row(elem_classes="buttons"):
                say, stop = button("Say it", "wave", "button primary"), button("Stop", "stop", "button stop")
            Player(CONVERSATION)
    with gr.Row(elem_classes="options-row"):
        language.render()
        hours = f" They are deleted after {booth.settings.public_voice_hours:g} hours." * booth.settings.public
        gr.Markdown(f"Only you can use your voices.{hours}", elem_classes="hint")
        erase = button("Erase my data", "trash", "quiet last")
    erased = confirmed(erase, "Erase your voices and conversations? This cannot be undone.", "Erase")

    async def offer(chosen: str | None) -> Any:
        """Offers the kinds of voice that are loaded. A job goes to the first engine that can do it."""
        speakers = booth.fleet.loaded("speak").values()
        modes = [label for task, label in _MODES.items() if any(each.task == task for each in speakers)]
        if booth.fleet.is_loading("speak") and chosen and chosen not in modes:  # as after a restart, so it may come
            return gr.skip()
        shown = chosen if chosen in modes else next(iter(modes), None)
        cloner = next((each for each in speakers if each.task == Task.CLONE), None)
        resembles = bool(cloner and cloner.resemblance_only)
        presets = [(each.name, each.id) for each in await booth.voices.choices("") if each.kind == "preset"]
        parts = zip(_MODES.values(), (cloning_part, preset_part, design_part), strict=True)
        return {
            mode: gr.update(choices=modes, value=shown, visible=len(modes) > 1),
            nothing: gr.update(visible=not modes),
            **{part: gr.update(visible=label == shown) for label, part in parts},
            cloning.about: "You get a resemblance, not a faithful copy." if resembles else "",
            play_clone: "The resemblance" if resembles else "The clone",
            preset: gr.update(choices=presets),
            style: gr.update(visible=any(each.task == Task.PRESET and each.takes_instructions for each in speakers)),
        }

    async def say_it(
        request: gr.Request, chosen: str, words: str, code: str, kind: str, manner: str, sound: str
    ) -> None:
        visitor = page.visitor(request)
        if kind == _MODES[Task.DESIGN]:
            await play(visitor, read_aloud(visitor, words, None, code, sound, Task.DESIGN))
        else:
            is_styled = any(
                chosen in each.presets and each.takes_instructions for each in booth.fleet.loaded("speak").values()
            )
            manner = manner if is_styled and kind == _MODES[Task.PRESET] else ""
            await play(visitor, read_aloud(visitor, words, chosen, code, manner))

    shown = [mode, nothing, cloning_part, preset_part, design_part, cloning.about, play_clone, preset, style]
    on([page.status.change, mode.input], offer, [mode], shown, trigger_mode="always_last")
    how = [text, language, mode, style, description]
    on(say.click, say_it, [voice, *how])
    on(preset.input, say_it, [preset, *how], trigger_mode="always_last")
    page.refresh_voices(in_browser(preset.input, "(id) => omnibooth.choices.set('voice', id)", [preset]).then)
    in_browser(
        voice.change, "(id) => id", [voice], [preset]
    )  # the picker says which voice it is, and the buttons follow
    sample = f"(text) => omnibooth.sample({SAMPLE!r}, text)"
    in_browser([page.status.change, language.change], sample, [text], [text])
    page.stop_on(stop.click, CONVERSATION)
    page.erase_on(erased)
    cloning.connect(voice, text, language)
    for key, field in {"voices": text, "style": style, "description": description}.items():
        page.keep_draft(field, key)

"""One of the visitor's own voices: compare it with its recording, correct, rename, export or delete it."""

import asyncio
from typing import Any

import gradio as gr

from backend.booth import Events
from backend.events import Sound
from backend.media.audio import SPEAK_RATE, decode_audio
from backend.media.output import to_pcm
from ui.confirming import confirmed
from ui.layout import Page, Picker, button
from ui.visitor import in_browser, on
from ui.voices.playing import CONVERSATION, play, speak


def own_voice_form(page: Page, voice: Picker, language: Picker) -> gr.Button:
    """It gives the button that plays the clone."""
    booth = page.booth
    with gr.Column(visible=False, elem_classes="own") as form:
        with gr.Row(elem_classes=["buttons", "pair"]):
            recording, clone = button("Your recording", "play"), button("The clone", "play")
        words = gr.Textbox(label="Words heard in your recording (correct any mistake)", lines=2, interactive=True)
        with gr.Row(elem_classes="buttons"):
            name = gr.Textbox(
                label="Name", max_lines=1, max_length=80, interactive=True, min_width=140, elem_classes="inline"
            )
            save = button("Save", "none")
            export, delete = (
                button("Export this voice", "download", "tool"),
                button("Delete this voice", "trash", "tool"),
            )
        deleted = confirmed(delete, "Delete this voice? This cannot be undone.", "Delete")

    async def show(voice_id: str, request: gr.Request) -> Any:
        token = page.visitor(request).token
        if not any(each.id == voice_id and each.kind == "own" for each in await booth.voice_choices(token)):
            return gr.update(visible=False), "", ""
        stored = await booth.voice(token, voice_id)
        return gr.update(visible=True), stored.name, stored.reference.text

    async def play_recording(voice_id: str, request: gr.Request) -> None:
        wav = (await booth.voice((visitor := page.visitor(request)).token, voice_id)).reference.wav

        async def sound() -> Events:
            yield Sound(to_pcm(await asyncio.to_thread(decode_audio, wav, 60, SPEAK_RATE)))

        await play(visitor, sound(), synthetic=False)

    async def play_clone(voice_id: str, chosen_language: str, request: gr.Request) -> None:
        stored = await booth.voice((visitor := page.visitor(request)).token, voice_id)
        await speak(visitor, stored.reference.text or "", voice_id, chosen_language)

    async def edit(voice_id: str, new_name: str, text: str, request: gr.Request) -> None:
        await booth.edit_voice(page.visitor(request).token, voice_id, new_name, text)

    async def remove(voice_id: str, request: gr.Request) -> None:
        await (visitor := page.visitor(request)).conversation(CONVERSATION).clear()
        await booth.delete_voice(visitor.token, voice_id)

    on(voice.change, show, [voice], [form, name, words], trigger_mode="always_last")
    on(recording.click, play_recording, [voice])
    on(clone.click, play_clone, [voice, language])
    in_browser(export.click, "(id, name) => omnibooth.exportVoice(id, name)", [voice, name])
    page.refresh_voices(on(save.click, edit, [voice, name, words]).success)
    page.refresh_voices(on(deleted, remove, [voice]).success)
    return clone

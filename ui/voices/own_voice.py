"""One of the visitor's own voices: compare it with its recording, correct, rename, export or delete it."""

import asyncio
from typing import Any

import gradio as gr

from backend.events import Sound
from backend.media.audio import SPEAK_RATE, decode_audio
from backend.media.output import to_pcm
from backend.turns.turn import Events
from backend.voices.voice import Voice
from ui.confirming import confirmed
from ui.layout import Page, Picker, button
from ui.visitor import in_browser, on
from ui.voices.playing import CONVERSATION, play, read_aloud


def own_voice_form(page: Page, voice: Picker, language: Picker) -> gr.Button:
    """Builds the form, and returns the button that plays the clone."""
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
        deleted = confirmed(delete, "Delete this voice? This cannot be undone.", "Delete", cancel_on=[voice.change])
    # The stored voice that the form was filled from. Every button acts on that one, whatever the picker says by then.
    shown = gr.JSON({}, visible=False)

    async def stored(voice_id: str, request: gr.Request) -> Voice:
        return await asyncio.to_thread(booth.voice_store.get, page.visitor(request).token, voice_id)

    async def show(voice_id: str, before: dict[str, str], request: gr.Request) -> Any:
        """Fills in only what has changed on the server, so that the visitor's own typing stays."""
        offered = await booth.voices.choices(page.visitor(request).token)
        if not any(each.id == voice_id and each.kind == "own" for each in offered):
            return gr.update(visible=False), {}, "", ""
        own = await stored(voice_id, request)
        now = {"id": voice_id, "name": own.name, "text": own.reference.text or ""}
        is_same = (before or {}).get("id") == voice_id
        fields = (gr.skip() if is_same and before[key] == now[key] else now[key] for key in ("name", "text"))
        return gr.update(visible=True), now, *fields

    async def play_recording(own: dict[str, str], request: gr.Request) -> None:
        wav = (await stored(own["id"], request)).reference.wav

        async def sound() -> Events:
            yield Sound(to_pcm(await asyncio.to_thread(decode_audio, wav, 60, SPEAK_RATE)))

        await play(page.visitor(request), sound(), synthetic=False)

    async def play_clone(own: dict[str, str], chosen_language: str, request: gr.Request) -> None:
        visitor, text = page.visitor(request), (await stored(own["id"], request)).reference.text or ""
        await play(visitor, read_aloud(visitor, text, own["id"], chosen_language))

    async def edit(own: dict[str, str], new_name: str, text: str, request: gr.Request) -> None:
        """Saves only what was changed here, because another tab may have changed the rest."""
        changes = (None if new == own[key] else new for key, new in (("name", new_name), ("text", text)))
        await booth.enrolment.edit(page.visitor(request).token, own["id"], *changes)

    async def remove(own: dict[str, str], request: gr.Request) -> None:
        await (visitor := page.visitor(request)).conversation(CONVERSATION).clear()
        await booth.visitors.delete_voice(visitor.token, own["id"])

    saved = on([save.click, name.submit], edit, [shown, name, words])
    for trigger in ([voice.change, page.status.change], saved.success):
        on(trigger, show, [voice, shown], [form, shown, name, words], trigger_mode="always_last")
    on(recording.click, play_recording, [shown])
    on(clone.click, play_clone, [shown, language])
    in_browser(export.click, "({ id, name }) => omnibooth.exportVoice(id, name)", [shown])
    page.refresh_voices(saved.success)
    page.refresh_voices(on(deleted, remove, [shown]).success)
    return clone

"""The Look tab: the page's title, logo and colour, and the assistant's words, with a preview."""

import asyncio
import mimetypes
import re
from pathlib import Path
from typing import Any

import gradio as gr

from backend.booth import Booth
from backend.config.showcase import Showcase, in_some_language, with_language
from backend.errors import BoothError, SetupError
from backend.media.data_urls import to_data_url
from backend.showcase.editor import BadValues
from backend.text.languages import LANGUAGES
from ui.console.parts import PRIVATE, Console, act, button, outcome, reveal, take_upload
from ui.rendering import render
from ui.theme import on_accent

LABEL = "Look"

_WORDINGS = ("greeting", "pitch", "decline")
_WAYS = [("Worded by a model that reads well", "auto"), ("Always quoted", "quote"), ("Worded by any model", "compose")]
_MAX_LOGO_BYTES = 2 * 2**20


def build(console: Console, tab: gr.Tab) -> None:
    booth, fields, problems = console.booth, dict[str, Any](), dict[str, gr.Textbox]()

    def field(key: str, kind: Any, label: str, **options: Any) -> None:
        with gr.Column(elem_classes="field", elem_id=f"field-{key}", min_width=0):
            fields[key], problems[key] = kind(label=label, interactive=True, **options), outcome()

    with gr.Row(elem_classes="two-up"):
        with gr.Column(elem_classes="card"):
            field("title", gr.Textbox, "Title")
            field("tagline", gr.Textbox, "Tagline")
            field("accent", gr.ColorPicker, "Colour")
            field("logo", gr.File, "Logo", height=190, elem_classes="drop-files")
            field("name", gr.Textbox, "The assistant's name")
            field("greeting", gr.Textbox, "Greeting")
            field("pitch", gr.Textbox, "Pitch", lines=2, info='It answers "What is this?".')
            field("decline", gr.Textbox, "When it has no answer")
            field(
                "answers",
                gr.Radio,
                "Answers from the documents",
                choices=_WAYS,
                info="The Live tab says which is in use.",
            )
            field(
                "examples",
                gr.Textbox,
                "Example questions",
                lines=2,
                info="One on each line. Delete a line to remove it.",
            )
            field("voice", gr.Dropdown, "Voice", allow_custom_value=True)
            languages = sorted((name, code) for code, name in LANGUAGES.items())
            field(
                "languages",
                gr.Dropdown,
                "Languages",
                choices=languages,
                multiselect=True,
                info="The first is the default.",
            )
            field("keep_log", gr.Checkbox, "Keep a log of questions and answers")
            field("log_days", gr.Textbox, "Days to keep the log", info="If this is empty, it stays until you erase it.")
            field("privacy_url", gr.Textbox, "Address of your privacy notice")
            with gr.Row(elem_classes="buttons"):
                save, no_logo = button("Save", "button primary"), button("Remove the logo", "quiet")
            result = outcome()
        preview = gr.HTML(apply_default_css=False, elem_classes="preview")
    inputs = list(fields.values())
    # What the form was given, so that only what the owner changes in it is saved. It is kept in the browser, with the
    # fields: a gr.State would be ahead of them while an answer is on its way, and an old value would pass for a change.
    loaded = gr.JSON({}, visible=False)

    async def load() -> Any:
        voices = [("Default", ""), *((each.name, each.id) for each in await booth.voices.choices("console"))]
        values = _values(booth.showcase) | {"logo": None}
        shown = values | {"voice": gr.update(value=values["voice"], choices=voices)}
        return values, *(shown[key] for key in fields)

    async def draw(*values: Any) -> str:
        return await asyncio.to_thread(_preview, booth, dict(zip(fields, values, strict=True)))

    async def save_look(before: dict[str, Any], *values: Any) -> Any:
        given, refused = dict(zip(fields, values, strict=True)), dict[str, str]()
        try:
            logo = await asyncio.to_thread(_logo, given["logo"])
            await booth.editor.set_keys(_changed(booth.showcase, before, given), logo)
            said = "Saved. Open pages now show it."
            if logo:
                await take_upload(given["logo"])
        except BadValues as error:
            refused = error.by_key
            said = "Nothing was changed. " + " ".join(f"{fields[key].label}: {why}" for key, why in refused.items())
        except (BoothError, SetupError) as error:
            said = f"Nothing was changed. {error}"
            refused = {"voice": str(error)} if given["voice"] and f'"{given["voice"]}"' in said else {}
        form = await load() if said.startswith("Saved") else [gr.skip()] * (1 + len(fields))
        return said, *(refused.get(key, "") for key in fields), *form

    async def refresh(before: dict[str, Any], *values: Any) -> Any:
        """Shows what another tab has changed, in the fields that have no unsaved change."""
        now, given = _values(booth.showcase), dict(zip(fields, values, strict=True))
        # Only what differs is sent, as it would overwrite what the owner has typed since the tab was opened.
        moved = (key for key in now.keys() & before.keys() if now[key] != before[key])
        stale = {key: now[key] for key in moved if _is_same(given[key], before[key])}
        return before | stale if stale else gr.skip(), *(stale.get(key, gr.skip()) for key in fields)

    async def remove_logo() -> str:
        await booth.editor.set_keys({"logo": None})
        return "The logo is removed."

    drawn = [fields[key].change for key in ("title", "tagline", "accent", "logo", "greeting", "examples")]
    gr.on(drawn, draw, inputs, preview, trigger_mode="always_last", **PRIVATE)
    console.blocks.load(load, None, [loaded, *inputs], **PRIVATE).then(draw, inputs, preview, **PRIVATE)
    tab.select(refresh, [loaded, *inputs], [loaded, *inputs], **PRIVATE).then(draw, inputs, preview, **PRIVATE)
    reveal(save.click(save_look, [loaded, *inputs], [result, *problems.values(), loaded, *inputs], **PRIVATE), result)
    removed = act(no_logo.click, remove_logo, [], result)
    removed.then(lambda: None, None, fields["logo"], **PRIVATE).then(draw, inputs, preview, **PRIVATE)


def _values(showcase: Showcase) -> dict[str, Any]:
    """The form's values for a showcase."""
    plain = {
        key: getattr(showcase, key) or "" for key in ("title", "tagline", "accent", "name", "voice", "privacy_url")
    }
    wordings = {key: getattr(showcase, key) for key in _WORDINGS}
    return {
        **plain,
        **{key: in_some_language(each, showcase.first_language) if each else "" for key, each in wordings.items()},
        "examples": "\n".join(dict.fromkeys(each.label for each in showcase.examples)),
        "languages": list(showcase.languages),
        "answers": showcase.answers,
        "keep_log": showcase.keep_log,
        "log_days": f"{showcase.log_days:g}" if showcase.log_days else "",
    }


def _changed(showcase: Showcase, loaded: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """The keys whose fields were changed. The others go on following the showcase file."""
    keys: dict[str, Any] = {}
    texts = {each.label: each.text for each in showcase.examples}
    for key, before in (each for each in loaded.items() if each[0] != "logo"):
        if _is_same(given[key], before):
            continue
        value = given[key].strip() if isinstance(given[key], str) else given[key]
        if key == "examples":
            labels = dict.fromkeys(filter(None, map(str.strip, value.splitlines())))
            value = [{"label": label, "text": texts.get(label, "")} for label in labels]
        elif key in _WORDINGS and value:
            value = with_language(getattr(showcase, key), showcase.first_language, value)
        elif key == "accent":
            value = _as_hex(value or "")
        keys[key] = value if value or key in ("title", "tagline", "keep_log", "examples", "languages") else None
    return keys


def _is_same(given: Any, loaded: Any) -> bool:
    return bool(((given.strip() if isinstance(given, str) else given) or None) == (loaded or None))


def _as_hex(colour: str) -> str:
    """Returns a colour as hex. The picker gives "rgba(10.2, 125, 90, 1)" once it has been dragged."""
    if not colour.startswith("rgb"):
        return colour
    return "#" + "".join(f"{round(float(part)):02x}" for part in re.findall(r"\d+\.?\d*(?:e-\d+)?", colour)[:3])


def _logo(path: str | None) -> tuple[str, bytes] | None:
    if not path:
        return None
    if not (file := Path(path)).is_file() or file.stat().st_size > _MAX_LOGO_BYTES:
        raise BadValues({"logo": "A logo can have 2 MB. Choose it again, or a smaller one."})
    return file.name, file.read_bytes()


def _preview(booth: Booth, given: dict[str, Any]) -> str:
    try:
        accent = booth.editor.check({"accent": _as_hex(given["accent"] or "")}).accent
        name, data = _logo(given["logo"] or str(booth.showcase.logo or "")) or ("", b"")
    except BadValues:
        accent, name, data = booth.showcase.accent, "", b""
    logo = to_data_url(data, mimetypes.guess_type(name)[0] or "image/png") if data else None
    return render("preview", given=given, accent=accent, on_accent=on_accent(accent), logo=logo)

"""What a tab is given to build with, and the controls that several tabs share."""

from collections import defaultdict
from typing import Any

import gradio as gr
from cachetools import LRUCache

from backend.booth import Booth
from backend.errors import BadInput
from backend.text.languages import LANGUAGES, OWN_NAMES
from backend.text.phrasebook import phrasebooks
from ui.components import Status
from ui.files import Files
from ui.gradio_private import forget_session
from ui.live.commands import Ask
from ui.visitor import TEXT_ONLY, Visitor, in_browser, on

_AUTOMATIC = "auto"


class Picker(gr.Dropdown):
    """A dropdown whose choices the booth checks. Gradio's own check forgets them when the server restarts."""

    is_template = True

    def preprocess(self, payload: Any) -> Any:
        return payload

    def postprocess(self, value: Any) -> Any:
        return value


class Choice(gr.Radio):
    """A row of buttons whose choices the booth checks, as a Picker's."""

    is_template = True
    preprocess = Picker.preprocess


def picker(label: str, choices: list[tuple[str, str]], **options: Any) -> Picker:
    first = choices[0][1] if choices else None
    options = {"value": first, "filterable": False, "interactive": True, "min_width": 0, **options}
    return Picker(choices, label=label, elem_classes="picker", **options)


def button(label: str, icon: str, look: str = "button", **options: Any) -> gr.Button:
    """`look` is "button", "button primary", "quiet", or "tool" for the icon alone."""
    return gr.Button(label, elem_classes=[*look.split(), f"icon-{icon}"], scale=0, min_width=0, **options)


class Page:
    def __init__(self, booth: Booth, files: Files, blocks: gr.Blocks, status: Status) -> None:
        self.booth, self.files, self.blocks, self.status = booth, files, blocks, status
        self.askers: dict[str, Ask] = {}  # what answers each conversation's composer
        self._voices: list[tuple[Picker, bool]] = []
        self._languages: list[Picker] = []
        self._timers: defaultdict[str, list[gr.Timer]] = defaultdict(list)
        self._sessions: LRUCache[str, str] = LRUCache(10_000)  # Gradio's, and whose each is
        booth.visitors.on_erase["sessions"] = self._forget_sessions

    def visitor(self, request: gr.Request) -> Visitor:
        if not (token := request.headers.get("x-visitor")):
            raise BadInput("This page has lost its visitor token. Reload it.")
        self.booth.presence.check_not_erased(token)
        self._sessions[request.session_hash or ""] = token
        return Visitor(self.booth, self.files, token, request.headers.get("x-page", ""))

    def voice_picker(self, label: str = "Voice", text_only: bool = True) -> Picker:
        """Makes a voice picker. A choice in one holds in all of them, and at the next visit."""
        self._voices.append(
            (voice := picker(label, [("Default", "default")], visible=self.booth.fleet.has("speak")), text_only)
        )
        return voice

    def language_picker(self, render: bool = True) -> Picker:
        every = sorted(LANGUAGES, key=lambda code: (code not in phrasebooks(), code != "en", OWN_NAMES[code]))
        names = [(OWN_NAMES[code], code) for code in every]
        offered = [(OWN_NAMES[code], code) for code in dict.fromkeys(self.booth.showcase.languages)]
        automatic = [("Automatic", _AUTOMATIC)] * (len(offered) != 1)
        language = picker("Language", [*automatic, *(offered or names)], render=render)
        self._languages.append(language)
        return language

    def keep_draft(self, field: gr.Textbox, key: str) -> None:
        """Makes what is typed there outlive a reload."""
        in_browser(field.change, f"(text) => omnibooth.drafts.set('{key}', text ?? '')", [field])
        in_browser(self.blocks.load, f"(text) => omnibooth.drafts.get('{key}') ?? text", [field], [field])

    def keep_values(self, key: str, fields: list[Any]) -> None:
        """Makes what a visitor has set in these fields outlive a reload."""
        saving = f"(...values) => omnibooth.drafts.set('{key}', JSON.stringify(values))"
        loading = f"(...values) => JSON.parse(omnibooth.drafts.get('{key}') ?? 'null') ?? values"
        in_browser([each.change for each in fields], saving, fields)
        in_browser(self.blocks.load, loading, fields, fields)

    def stop_on(self, triggers: Any, conversation: str) -> None:
        """Silences the page at once, and has the server end that conversation's reply."""
        in_browser(triggers, f"() => omnibooth.stop('{conversation}')")

    def erase_on(self, trigger: Any, from_the_log: bool = True) -> None:
        async def erase(request: gr.Request) -> None:
            await self.booth.visitors.erase(self.visitor(request).token, from_the_log)

        on(trigger, erase)

    def timer(self, tab: str, seconds: float) -> gr.Timer:
        """Makes a timer that ticks only while that tab is open."""
        self._timers[tab].append(timer := gr.Timer(seconds, active=False))
        return timer

    def refresh_voices(self, trigger: Any) -> None:
        pickers = [voice for voice, _ in self._voices]
        js = "() => omnibooth.choices.get('voice') ?? ''"
        on(trigger, self._voice_choices, pickers[:1], pickers, js=js, trigger_mode="always_last")

    def connect(self, tabs: gr.Tabs, each_tab: dict[str, gr.Tab]) -> None:
        """Wires what the tabs share, once all of them are built."""
        if self._voices:
            self.refresh_voices(self.status.change)
        for voice, _ in self._voices:
            self.refresh_voices(in_browser(voice.input, "(id) => omnibooth.choices.set('voice', id)", [voice]).then)
        if languages := self._languages:
            codes = [code for _, code in languages[0].choices]
            choice = f"{codes}.find((code) => code === omnibooth.choices.get('language')) ?? '{codes[0]}'"
            spread = f"() => Array({len(languages)}).fill({choice})"
            in_browser(self.blocks.load, spread, outputs=languages)
            for language in languages:
                chosen = in_browser(language.input, "(code) => omnibooth.chooseLanguage(code)", [language])
                in_browser(chosen.then, spread, outputs=languages)
        for name, tab in each_tab.items():
            in_browser(tab.select, f"() => omnibooth.drafts.set('tab', '{name}')")
            for owner, timer in ((owner, timer) for owner, timers in self._timers.items() for timer in timers):
                active = f"() => ({{ __type__: 'update', active: {str(owner == name).lower()} }})"
                in_browser([tab.select, *([self.blocks.load] if len(each_tab) == 1 else [])], active, outputs=[timer])
        selected = f"() => ({{ __type__: 'update', selected: omnibooth.openTab({list(each_tab)}) }})"
        in_browser(self.blocks.load, selected, outputs=[tabs])

    async def _voice_choices(self, chosen: str, request: gr.Request) -> Any:
        offered = await self.booth.voices.choices(self.visitor(request).token)
        own_first = sorted(offered, key=lambda voice: voice.kind != "own")
        voices = [(voice.name, voice.id) for voice in own_first]
        usual = offered[0].id if offered else "default"
        if self.booth.fleet.is_loading("speak"):  # the visitor's choice may be a voice that is still to come
            usual = chosen or "default"
        if usual not in (TEXT_ONLY, *(voice_id for _, voice_id in voices)):
            voices.append((usual.capitalize()[:40], usual))
        updates = []
        for _, text_only in self._voices:
            choices = [*voices, ("None (text only)", TEXT_ONLY)] if text_only else voices
            ids = [voice_id for _, voice_id in choices]
            value = next((each for each in (chosen, usual) if each in ids), next(iter(ids), None))
            updates.append(gr.update(choices=choices, value=value))
        return updates if len(updates) > 1 else updates[0]

    def _forget_sessions(self, token: str) -> None:
        for session in [session for session, owner in self._sessions.items() if owner == token]:
            del self._sessions[session]
            forget_session(self.blocks, session)

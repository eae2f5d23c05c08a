"""omnibooth doctor: everything that could go wrong at a show, found the evening before."""

import asyncio
import platform
import shutil
import time
from collections.abc import Callable
from pathlib import Path

import psutil
from huggingface_hub import constants

from assets import ASSETS
from backend.admission.capabilities import Task
from backend.admission.requests import ChatRequest, Message, Sampling, VoiceRequest
from backend.booth import Booth, Events
from backend.commands.download import until_settled
from backend.config.hardware import Card, choose_profile, find_card
from backend.config.memory_plan import plan_memory
from backend.config.profile import Profile
from backend.config.settings import Settings
from backend.config.showcase import load_showcase
from backend.engines.engine import Engine
from backend.errors import BoothError, SetupError
from backend.events import Heard, Sound, Text
from backend.hub import bytes_to_download
from backend.media.output import PCM_BYTES_PER_SECOND
from backend.serving import check_certificate, check_data_dir, phone_problem, take_port

_SPARE_DISK_GB = 2
_VLLM_DISK_GB = 20
_LEAST_MEMORY_GB = 7


class Doctor:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._failures = 0

    async def examine(self) -> bool:
        settings, card = self._settings, find_card()
        profile = choose_profile(settings.profile, card)
        self._hardware(card)
        self._say("ok", "Profile", profile.name + (f", because {profile.why}" if profile.why else ""))
        self._check("Port", self._port)
        self._check("Showcase", self._showcase)
        self._check("Phones", self._phones)
        before = self._failures
        self._check("Memory plan", lambda: self._memory_plan(profile, card))
        self._check("Disk", lambda: self._disk(profile, self._downloads(profile)))
        if self._failures == before:
            await self._engines(Booth(settings, profile, card))
        else:
            self._say("warn", "Engines", "Not tried, because of the failures above.")
        print(f"\n{self._failures} to fix." if self._failures else "\nReady for the stage.")
        return not self._failures

    def _say(self, verdict: str, subject: str, detail: str) -> None:
        self._failures += verdict == "FAIL"
        print(f"{verdict:5}{subject}: {detail}", flush=True)

    def _check(self, subject: str, check: Callable[[], str | None]) -> None:
        try:
            if finding := check():
                self._say("ok", subject, finding)
        except SetupError as error:
            self._say("FAIL", subject, str(error))

    def _hardware(self, card: Card | None) -> None:
        memory = psutil.virtual_memory().total / 2**30
        gpu = f"{card.name} with {card.total_gb:.0f} GB, driver {card.driver}" if card else "no NVIDIA GPU"
        found = f"{platform.machine()}, {psutil.cpu_count()} cores, {memory:.0f} GB, {gpu}"
        if memory < _LEAST_MEMORY_GB:
            self._say("warn", "Hardware", f"{found}. Local models need 8 GB; use a larger machine or remote engines.")
        else:
            self._say("ok", "Hardware", found)

    def _port(self) -> str:
        take_port(self._settings).close()
        return f"{self._settings.port} is free"

    def _showcase(self) -> str:
        showcase = load_showcase(self._settings.showcase)
        return f'"{showcase.title}", with {len(showcase.examples)} examples'

    def _phones(self) -> str | None:
        check_certificate(self._settings)
        if problem := phone_problem(self._settings):
            self._say("warn", "Phones", problem)
            return None
        return "they get a microphone" + (", if they trust the certificate" if self._settings.tls_cert else "")

    def _memory_plan(self, profile: Profile, card: Card | None) -> str:
        shares = plan_memory(profile, card, own_build=self._settings.vllm_env is not None)
        return ", ".join(f"{name} {share:.0%} of the card" for name, share in shares.items()) or "no card to share"

    def _downloads(self, profile: Profile) -> float:
        """Gigabytes still to fetch. Whether the Hub will give them is found out on the way."""
        total = 0
        for name, spec in profile.engines.items():
            if spec.kind != "remote" and (spec.role != "speak" or spec.runs_on_vllm):  # CPU voices are small
                try:
                    total += bytes_to_download(spec.model)
                except SetupError as error:
                    self._say("FAIL", f"Model of {name}", str(error))
        return total / 2**30

    def _disk(self, profile: Profile, downloads_gb: float) -> str:
        data_dir, findings = self._settings.data_dir, []
        check_data_dir(self._settings)
        installs = any(spec.runs_on_vllm for spec in profile.engines.values()) and not self._settings.vllm_env
        installs = installs and not any(data_dir.glob("vllm-*/.installed"))
        places = [
            ("models", Path(constants.HF_HUB_CACHE), downloads_gb, "HF_HOME"),
            ("data", data_dir, _VLLM_DISK_GB * installs, "--data-dir"),
        ]
        for what, folder, needed, setting in places:
            free = shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free / 2**30
            if free < needed + _SPARE_DISK_GB:
                raise SetupError(
                    f"{folder} has {free:.0f} GB free and needs {needed + _SPARE_DISK_GB:.0f}. "
                    f"Make room, or move it with {setting}."
                )
            findings.append(f"{free:.0f} GB free for {what}")
        return ", ".join(findings)

    async def _engines(self, booth: Booth) -> None:
        async with booth.running():
            await until_settled(booth.fleet)
            for engine in booth.fleet.engines.values():
                subject = f"Engine {engine.name}"
                if broken := [replica for replica in engine.replicas if replica.status.state != "ready"]:
                    where = broken[0].client.url if engine.spec.urls else f"see {self._settings.data_dir / 'logs'}"
                    self._say("FAIL", subject, f"{broken[0].status.detail} ({where})")
                    continue
                try:
                    began, result = time.monotonic(), await asyncio.wait_for(_real_turn(booth, engine), 600)
                    self._say("ok", subject, f"{result} ({time.monotonic() - began:.1f} s)")
                except (BoothError, TimeoutError) as error:
                    self._say("FAIL", subject, str(error) or "No answer in ten minutes. Use a smaller profile.")
                if engine.capabilities and engine.capabilities.note:
                    self._say("warn", subject, engine.capabilities.note)


async def _real_turn(booth: Booth, engine: Engine) -> str:
    can, name, examples = engine.capabilities, engine.name, ASSETS / "examples"
    assert can
    clip = await booth.read.clip((examples / ("colour.flac" if can.max_pictures else "capital.flac")).read_bytes())
    events: Events
    if engine.spec.role == "listen":
        events = booth.transcribe(clip, "doctor", model=name)
    elif engine.spec.role == "speak":
        style = "A calm, clear voice." if can.task == Task.DESIGN else None
        voice = VoiceRequest(model=name, instructions=style, language=next(iter(can.languages), None))
        events = booth.speak("The booth is ready.", voice, "doctor")
    else:
        pictures = (await booth.read.picture((examples / "house.png").read_bytes()),) if can.max_pictures else ()
        typed = "What color is the house?" if pictures else "What is the capital of France?"
        question = Message("user", "", pictures, (clip,)) if can.max_clips else Message("user", typed, pictures)
        events = booth.chat(ChatRequest((question,), name, Sampling(16)), "doctor")
    results = [event async for event in events]
    if seconds := sum(len(event.pcm) for event in results if isinstance(event, Sound)) / PCM_BYTES_PER_SECOND:
        return f"{can.model} spoke for {seconds:.1f} s"
    if written := "".join(event.delta for event in results if isinstance(event, Text)):
        return f"{can.model} answered {written!r}"
    if engine.spec.role == "listen":
        return f"{can.model} heard {next(event.text for event in results if isinstance(event, Heard))!r}"
    raise BoothError(f"{can.model} gave an empty result. Check the model in the profile.")

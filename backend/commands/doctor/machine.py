"""doctor's checks of the machine, before anything is started."""

import platform
import shutil
import sysconfig
from contextlib import suppress
from pathlib import Path

import psutil
from huggingface_hub import constants

from backend.api.serving import check_certificate, check_data_dir, phone_problem, take_port
from backend.commands.doctor.findings import Findings
from backend.config.hardware import Card, card_memory_by_process, memory_gb
from backend.config.settings import Settings
from backend.engines.fleet import Fleet
from backend.errors import SetupError

_SPARE_DISK_GB = 2
_VLLM_DISK_GB = 20
_LEAST_MEMORY_GB = 7
_ESPEAK_PATH_BYTES = 160  # on macOS, espeak-ng cuts the path of its data off there


def check_hardware(findings: Findings, card: Card | None) -> None:
    gpu = "no NVIDIA GPU"
    if card:
        gpu = f"{card.name} with {card.free_gb:.1f} of {card.total_gb:.1f} GB free, driver {card.driver}"
        gpu += f", compute capability {card.compute_capability}" if card.compute_capability else ""
    found = f"{platform.machine()}, {psutil.cpu_count()} cores, {memory_gb():.0f} GB, {gpu}"
    if memory_gb() < _LEAST_MEMORY_GB:
        findings.warn("Hardware", f"{found}. Local models need 8 GB; use a larger machine or remote engines.")
    else:
        findings.ok("Hardware", found)


def check_install_path(findings: Findings) -> None:
    data = Path(sysconfig.get_path("purelib"), "piper", "espeak-ng-data")
    if platform.system() == "Darwin" and (excess := len(bytes(data)) + 1 - _ESPEAK_PATH_BYTES) > 0:
        findings.warn("Install path", f"The CPU voices may not load from {data}. Shorten it by {excess} characters.")


def check_serving(findings: Findings, settings: Settings) -> None:
    with findings.checking("Port"):
        take_port(settings).close()
        findings.ok("Port", f"{settings.port} is free")
    with findings.checking("Phones"):
        check_certificate(settings)
        if problem := phone_problem(settings):
            findings.warn("Phones", problem)
        else:
            proviso = ", if they trust the certificate" if settings.tls_cert else ""
            findings.ok("Phones", f"they get a microphone{proviso}")


def check_capacity(findings: Findings, settings: Settings, fleet: Fleet) -> bool:
    """Checks that the models can be downloaded, and fit the card and the disk."""
    before, to_download = findings.failures, 0
    if planned := fleet.host.planned_gb:
        findings.ok("Memory plan", ", ".join(f"{name} {gb:.1f} GB of the card" for name, gb in planned.items()))
    for engine in fleet.engines.values():
        try:
            to_download += engine.kind.bytes_to_download()
        except SetupError as error:
            if not engine.spec.fallback:  # otherwise its start will say what stands in
                findings.fail(f"Model of {engine.name}", str(error))
    with findings.checking("Disk"):
        check_data_dir(settings)
        installs = planned and not settings.vllm_env and not any(settings.data_dir.glob("vllm-*/.installed"))
        for_models = _free_gb(Path(constants.HF_HUB_CACHE), to_download / 2**30, "HF_HOME")
        for_data = _free_gb(settings.data_dir, _VLLM_DISK_GB if installs else 0, "--data-dir")
        findings.ok("Disk", f"{for_models:.0f} GB free for models, {for_data:.0f} GB free for data")
    return findings.failures == before


def report_memory(findings: Findings) -> None:
    """Lists what each engine process holds once it has answered, to compare with the plan."""
    on_card, used = card_memory_by_process(), []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            command = child.cmdline()
            name = command[command.index("backend.worker") + 1] if "backend.worker" in command else child.name()
            card = f" and {on_card.pop(child.pid):.1f} GB of the card" if child.pid in on_card else ""
            if (gb := child.memory_info().rss / 2**30) >= 0.05 or card:
                used.append(f"{name} {gb:.1f} GB{card}")
    # In a container, the driver gives the host's process ids.
    used += [f"process {pid} {gb:.1f} GB of the card" for pid, gb in on_card.items()]
    if used:
        findings.ok("Memory in use", ", ".join(used))


def _free_gb(folder: Path, needed: float, setting: str) -> float:
    free = shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free / 2**30
    if free < needed + _SPARE_DISK_GB:
        raise SetupError(
            f"{folder} has {free:.0f} GB free and needs {needed + _SPARE_DISK_GB:.0f}. "
            f"Make room, or move it with {setting}."
        )
    return free

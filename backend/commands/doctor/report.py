"""doctor --report: what somebody without this machine needs to find its fault, and none of its secrets."""

import os
import platform
import re
import shlex
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

from huggingface_hub import get_token

from backend.commands.doctor.findings import Findings
from backend.config.settings import Settings
from backend.engines.engine import Engine
from backend.engines.fleet import Fleet
from backend.engines.kinds.base import LocalKind
from backend.errors import SetupError

_LOG_LINES = 80
_HIDDEN = "[hidden]"
_SECRET_NAME = r"(?:key|token|secret|password|passwd|auth|credential)"
_SECRET_SHAPES = (
    r"(://)[^/\s]+(?=@)",  # a login inside a URL
    r"(\?)[^\s\"')]*=[^\s\"')]*",  # a query, which may be signed
    r"()\b(?:hf_|sk-)[\w-]{16,}",
    r"(Bearer )\S+",
)
_SHORTEST_SECRET = 4  # hiding every "1" would hide the report
_OUR_VARIABLES = re.compile(r"(OMNIBOOTH|VLLM|LLAMA|GGML|CUDA|HF)_\w+")


def write_report(file: Path, settings: Settings, findings: Findings, fleet: Fleet | None) -> None:
    engines = [*fleet.replaced, *fleet.engines.values()] if fleet else []
    sections = {
        "Findings": "\n".join([*findings.lines, findings.verdict]),
        "Versions": _versions(settings),
        "Settings": "\n".join(f"{name} = {value}" for name, value in settings if name in settings.model_fields_set),
        "Variables": "\n".join(f"{k}={v}" for k, v in sorted(os.environ.items()) if _OUR_VARIABLES.fullmatch(k)),
        **{f"Engine {engine.name}": _engine(engine) for engine in engines},
        **{f"End of {log.name}": _tail(log) for log in _logs(settings, engines)},
    }
    text = "\n".join(f"== {title} ==\n{body}\n" for title, body in sections.items())
    try:
        file.expanduser().write_text(_without_secrets(text, _secrets(settings, engines)), "utf-8")
    except OSError as error:
        raise SetupError(f"{file} cannot be written ({error.strerror}). Give --report another file.") from error


def _versions(settings: Settings) -> str:
    def packages(paths: list[str]) -> str:
        return ", ".join(sorted({f"{each.name} {each.version}" for each in distributions(path=paths)}, key=str.lower))

    lines = [platform.platform(), f"Python {platform.python_version()}", f"App: {packages(sys.path)}"]
    for folder in [settings.vllm_env] if settings.vllm_env else settings.data_dir.glob("vllm-*/"):
        lines.append(f"{folder}: {packages([str(path) for path in folder.glob('lib*/python*/*-packages')])}")
    for command in (["llama-server", "--version"], ["nvidia-smi", "--list-gpus"]):
        try:
            run = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
            lines.append(f"{command[0]}: {(run.stdout + run.stderr).strip()}")
        except (OSError, subprocess.TimeoutExpired):
            lines.append(f"{command[0]}: none")
    return "\n".join(lines)


def _engine(engine: Engine) -> str:
    lines = [engine.spec.model_dump_json(exclude_unset=True), repr(engine.capabilities)]
    if isinstance(engine.kind, LocalKind) and (command := engine.kind.launched):
        ours = {**command.defaults, **command.environment}
        variables = [f"{name}={value}" for name, value in command.variables().items() if name in ours]
        lines.append(f"Launched as: {shlex.join([*variables, *command.arguments])}")
    for replica in engine.replicas:
        times = f", ready after {replica.start_seconds:.1f} s" if replica.start_seconds else ""
        times += f", warm-up {replica.warm_up_seconds:.1f} s" if replica.warm_up_seconds else ""
        lines.append(f"{replica.client.url}: {replica.status.state}, {replica.restarts} restarts{times}")
    return "\n".join(lines)


def _logs(settings: Settings, engines: list[Engine]) -> list[Path]:
    names = ["vllm-install", *(engine.name + part for engine in engines for part in ("-download", ""))]
    return [log for name in names if (log := settings.data_dir / "logs" / f"{name}.log").is_file()]


def _tail(log: Path) -> str:
    return "\n".join(line[:1000] for line in log.read_text("utf-8", "replace").splitlines()[-_LOG_LINES:])


def _secrets(settings: Settings, engines: list[Engine]) -> list[str]:
    found = [value for name, value in os.environ.items() if re.search(_SECRET_NAME, name, re.IGNORECASE)]
    for secret in filter(None, (settings.api_key, settings.auth, settings.operator_key)):
        found += [secret.get_secret_value(), secret.get_secret_value().partition(":")[2]]
    for engine in engines:
        found += [engine.kind.host.api_key, os.environ.get(engine.spec.api_key_env or "", "")]
        found += re.findall(rf"^-[\w-]*{_SECRET_NAME}[=\s]+(.*)", "\n".join(engine.spec.args), re.MULTILINE)
    return [secret for secret in (*found, get_token() or "") if len(secret) >= _SHORTEST_SECRET]


def _without_secrets(text: str, secrets: list[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, _HIDDEN)
    for shape in (*_SECRET_SHAPES, rf"(?im)^(\w*{_SECRET_NAME}\w*=).+"):
        text = re.sub(shape, rf"\1{_HIDDEN}", text)
    return text

"""Probes vLLM, llama.cpp, Ollama and LM Studio for facts about their model, which OpenAI's API does not give."""

import re
from dataclasses import dataclass, field
from typing import Any

from backend.engines.client import EngineClient
from backend.engines.warm_up import CLIP, PICTURE
from backend.engines.wire import chat_body
from backend.gate.jobs import ChatJob, JobMessage
from backend.gate.requests import Sampling

_MANY_MEDIA = 5  # one more than any family allows


@dataclass(frozen=True)
class ServerFacts:
    """What a server reports about its model. None means that it does not say."""

    max_pictures: int | None = None
    max_clips: int | None = None
    context_tokens: int | None = None
    names: tuple[str, ...] = ()  # of the model's files and architecture
    template: str = ""
    control_tokens: tuple[str, ...] = ()
    chat_fields: dict[str, object] = field(default_factory=dict)  # to send with every request
    vllm_version: tuple[int, ...] = ()
    takes_tools: bool | None = None


async def ask_server(client: EngineClient, served: dict[str, Any]) -> ServerFacts:
    for ask in (_vllm, _llama_cpp, _ollama, _lm_studio):
        if facts := await ask(client, served):
            return facts
    return ServerFacts()


async def _vllm(client: EngineClient, served: dict[str, Any]) -> ServerFacts | None:
    version = re.match(r"(\d+)\.(\d+)", str((await client.ask_json("/version")).get("version")))
    if served.get("owned_by", "vllm") != "vllm" or not (version or "max_model_len" in served):
        return ServerFacts(context_tokens=served["max_model_len"]) if "max_model_len" in served else None
    return ServerFacts(
        await _vllm_media_limit(client, JobMessage("user", "Hi", jpegs=(PICTURE,) * _MANY_MEDIA)),
        await _vllm_media_limit(client, JobMessage("user", "Hi", wavs=(CLIP,) * _MANY_MEDIA)),
        served.get("max_model_len"),
        vllm_version=tuple(map(int, version.groups())) if version else (),
    )


async def _vllm_media_limit(client: EngineClient, message: JobMessage) -> int | None:
    """Find vLLM's limit on pictures or clips in one prompt, by sending too many and parsing the error."""
    # vLLM counts media before it checks max_tokens, so a prompt within the cap is refused too, and never run.
    body = chat_body(ChatJob(client.name, (message,), Sampling(max_tokens=10**9)))
    response = await client.ask("/v1/chat/completions", {**body, "model": client.served_model})
    refusal = response.error if 400 <= response.status < 500 else {}
    if cap := re.search(r"At most (\d+) ", str(refusal.get("message"))):
        return int(cap.group(1))
    if "not a multimodal model" in str(refusal.get("message")):
        return 0
    return _MANY_MEDIA if refusal.get("param") in ("max_tokens", "input_tokens") else None


async def _llama_cpp(client: EngineClient, served: dict[str, Any]) -> ServerFacts | None:
    props = await client.ask_json("/props", model=served["id"])  # needed by a server with several models
    if "default_generation_settings" not in props:
        return None
    modalities = props.get("modalities", {})
    return ServerFacts(
        _MANY_MEDIA if modalities.get("vision") else 0,
        _MANY_MEDIA if modalities.get("audio") else 0,
        props["default_generation_settings"].get("n_ctx"),
        (props.get("model_path", ""),),
        props.get("chat_template", ""),
        (props.get("media_marker", "<__media__>"), props.get("bos_token", ""), props.get("eos_token", "")),
        # Prefill progress events show the watchdog that the server is not hung.
        {"return_progress": True, "chat_template_kwargs": {"enable_thinking": False}},
        # llama-server silently drops tools if the chat template does not support them.
        takes_tools=props.get("chat_template_caps", {}).get(
            "supports_tools", "tools" in props.get("chat_template", "")
        ),
    )


async def _ollama(client: EngineClient, served: dict[str, Any]) -> ServerFacts | None:
    model = {"model": served["id"]}
    if "version" not in await client.ask_json("/api/version"):
        return None
    shown = await client.ask_json("/api/show", model)
    # Ollama silently truncates a long prompt, and reports only a loaded model's context. An empty request loads it.
    await client.ask_json("/api/generate", model)
    loaded = (await client.ask_json("/api/ps")).get("models") or ()
    abilities = shown.get("capabilities", ())
    return ServerFacts(
        _MANY_MEDIA if "vision" in abilities else 0,
        0,
        next((each.get("context_length") for each in loaded if each.get("name") == served["id"]), None),
        (shown.get("model_info", {}).get("general.architecture", ""),),
        shown.get("template", ""),
        chat_fields={"reasoning_effort": "none"} if "thinking" in abilities else {},
        takes_tools="tools" in abilities,
    )


async def _lm_studio(client: EngineClient, served: dict[str, Any]) -> ServerFacts | None:
    models = (await client.ask_json("/api/v0/models")).get("data") or ()
    if (model := next((each for each in models if each.get("id") == served["id"]), None)) is None:
        return None
    # A model that is not loaded yet gets LM Studio's default context.
    context = model.get("loaded_context_length") or min(model.get("max_context_length", 4096), 4096)
    return ServerFacts(_MANY_MEDIA if model.get("type") == "vlm" else 0, 0, context, (model.get("arch", ""),))

"""vLLM-Omni's real speech routes, schema and validator, over an engine that only hums: omni_routes.py PORT FOLDER.

Each variant is served under its own prefix. /VARIANT/log gives the status of every speech request so far.
"""

import os
import sys
import tempfile
from types import SimpleNamespace

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["SPEAKER_SAMPLES_DIR"] = EMPTY = tempfile.mkdtemp(dir=sys.argv[2])

import torch
import uvicorn
from fastapi import FastAPI
from vllm import SamplingParams
from vllm.entrypoints.openai.models.protocol import BaseModelPath
from vllm.entrypoints.openai.models.serving import OpenAIServingModels
from vllm_omni.entrypoints.openai.api_server import router
from vllm_omni.entrypoints.openai.serving_speech import OmniOpenAIServingSpeech


async def nothing(*_, **__):
    pass


async def hum(**_):
    sound = {"audio": torch.sin(torch.arange(12_000) / 9) / 4, "sr": 24_000}
    yield SimpleNamespace(final_output_type="audio", multimodal_output=sound, outputs=[], metrics={})


def humming_engine(variant):
    presets = {"ryan": 0, "serena": 1} if variant == "custom_voice" else {}
    checkpoint = SimpleNamespace(
        tts_model_type=variant,
        codec_frame_rate_hz=12.5,
        talker_config=SimpleNamespace(spk_id=presets, codec_language_id=None, hidden_size=1024),
    )
    limits = {"max_model_len": 4096, "allowed_local_media_path": "", "allowed_media_domains": None}
    talker = {"model_arch": "Qwen3TTSTalkerForConditionalGeneration", "model_stage": "qwen3_tts", "worker_type": "ar"}
    return SimpleNamespace(
        generate=hum,
        abort=nothing,
        check_health=nothing,
        errored=False,
        model_config=SimpleNamespace(model=EMPTY, hf_config=checkpoint, async_chunk=True, **limits),
        stage_configs=[SimpleNamespace(engine_args=SimpleNamespace(**talker))],
        default_sampling_params_list=[SamplingParams(max_tokens=4096), SamplingParams()],
        **dict.fromkeys(["renderer", "input_processor", "io_processor"]),
    )


def server_of(variant):
    server, engine, statuses = FastAPI(), humming_engine(variant), []
    # A name that tells nothing, so that the app has to ask.
    models = OpenAIServingModels(engine_client=engine, base_model_paths=[BaseModelPath("tuned", "/models/tuned")])
    server.state.engine_client, server.state.openai_serving_models = engine, models
    server.state.openai_serving_speech = OmniOpenAIServingSpeech(
        engine, models, request_logger=None, model_name="tuned"
    )
    server.state.args = SimpleNamespace(log_error_stack=True)
    server.include_router(router)
    server.get("/log")(lambda: statuses)

    @server.middleware("http")
    async def keep_log(request, answer):
        response = await answer(request)
        if request.url.path.endswith("/speech"):
            statuses.append(response.status_code)
        return response

    return server


if __name__ == "__main__":
    servers = FastAPI()
    for variant in ("base", "custom_voice", "voice_design"):
        servers.mount(f"/{variant}", server_of(variant))
    uvicorn.run(servers, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")

"""The table of model families. Every model-specific fact is a field of a row here."""

from dataclasses import dataclass, field, replace
from typing import Literal

from backend.config.profile import Role
from backend.errors import SetupError
from backend.gate.capabilities import Capabilities, Task

SpeechApi = Literal["vllm-omni", "openai"]


@dataclass(frozen=True)
class Family:
    role: Role
    capabilities: Capabilities
    model_types: tuple[str, ...] = ()  # config.json's "model_type"
    path_names: tuple[str, ...] = ()  # whole, delimited parts of a checkpoint's name
    template_marks: tuple[str, ...] = ()  # strings found only in its chat template
    processor_options: dict[str, object] = field(default_factory=dict)
    clip_options: dict[str, object] = field(default_factory=dict)  # for transformers' own processor
    vllm_flags: tuple[str, ...] = ()
    llama_cpp_flags: tuple[str, ...] = ()
    gguf_encoder: str = "Q8_0"  # the quantisation to prefer for its encoder of pictures and sound
    dies_on_uneven_clips: bool = False  # on a vLLM before 0.28
    speaker: str = ""  # "module.Class" under backend.worker, if the embedded worker can run this speech model
    speech_api: SpeechApi | None = None  # the API of an external speech server for it

    @property
    def name(self) -> str:
        return self.capabilities.family


_GEMMA_3_TOKENS = (
    *("<bos>", "<eos>", "<pad>", "<start_of_turn>", "<end_of_turn>"),
    *("<start_of_image>", "<end_of_image>", "<image_soft_token>"),
)
_GEMMA_3N_TOKENS = (*_GEMMA_3_TOKENS, "<start_of_audio>", "<end_of_audio>", "<audio_soft_token>")
_VISION = Capabilities("vision", placeholders=("<image>", "[IMG]"), max_pictures=4, picture_tokens=1500)

_ROWS = [
    Family("listen", Capabilities("whisper", max_clips=1, takes_hints=True), ("whisper",), ("whisper",)),
    Family("listen", Capabilities("recogniser", max_clips=1)),
    Family(
        "respond",
        # Its encoder takes any length in 30 s windows, but vLLM sizes itself for 16 of them a prompt.
        # The backbone may be Llama 3, Gemma 3 or Llama 4; none of them sees pictures through Ultravox.
        Capabilities(
            "ultravox",
            placeholders=("<|audio|>", "<|image|>", "<|patch|>", *_GEMMA_3_TOKENS),
            max_clips=4,
            longest_clip_seconds=120,
            clip_tokens_per_second=6.25,
        ),
        ("ultravox",),
        ("ultravox",),
        vllm_flags=("--trust-remote-code",),
    ),
    Family(
        "respond",
        # The whole picture and up to four crops, 256 tokens each, with words between them.
        Capabilities("gemma3", placeholders=_GEMMA_3_TOKENS, max_pictures=4, picture_tokens=1350),
        ("gemma3",),
        ("gemma-3", "gemma3"),
        template_marks=("<start_of_image>",),
        processor_options={"do_pan_and_scan": True},
    ),
    Family(
        "respond",
        Capabilities(
            "gemma3n",
            placeholders=_GEMMA_3N_TOKENS,
            repeats_a_bare_clip=True,
            max_pictures=4,
            picture_tokens=270,
            max_clips=4,
            clip_tokens_at_least=188,
        ),
        ("gemma3n",),
        ("gemma-3n", "gemma3n"),
        template_marks=("<audio_soft_token>",),
        # Its encoder reads a little past a clip's end, so padding to the batch's longest would change the result.
        clip_options={"padding": "max_length"},
        dies_on_uneven_clips=True,
    ),
    Family(
        "respond",
        Capabilities(
            "gemma4",
            placeholders=("<bos>", "<eos>", "<pad>", "<|image|>", "<|audio|>", "<|video|>"),
            repeats_a_bare_clip=True,
            max_pictures=4,
            picture_tokens=290,
            max_clips=4,
            clip_tokens_per_second=25,
        ),
        ("gemma4", "gemma4_unified"),
        ("gemma-4", "gemma4"),
        template_marks=("<|turn>",),
        vllm_flags=("--enable-auto-tool-choice", "--tool-call-parser", "gemma4"),
        llama_cpp_flags=("--image-max-tokens", "280"),  # the checkpoint's own budget, which picture_tokens assumes
        gguf_encoder="BF16",  # llama.cpp's makers found that it hears worse with any other
        dies_on_uneven_clips=True,
    ),
    Family(
        "respond",
        # Five tiles of 64 tokens at this size. The default size makes 17 tiles, and 512 kills vLLM 0.30.
        Capabilities(
            "smolvlm",
            placeholders=(
                *("<image>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>"),
                *(f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7)),
            ),
            takes_system_prompt=False,
            max_pictures=4,
            picture_tokens=350,
            needs_ocr=True,
        ),
        ("idefics3", "smolvlm"),
        ("smolvlm", "smolvlm2"),
        template_marks=("<end_of_utterance>",),
        processor_options={"size": {"longest_edge": 1024}},
    ),
    Family("respond", _VISION),
    # Nothing says how much an unknown model hears, so it gets what Whisper's encoder takes, which most are built on.
    Family("respond", Capabilities("audio", max_clips=1, clip_tokens_per_second=25), dies_on_uneven_clips=True),
    Family(
        "respond",
        replace(_VISION, family="vision-audio", max_clips=1, clip_tokens_per_second=25),
        dies_on_uneven_clips=True,
    ),
    Family("respond", Capabilities("text"), ("llama", "gemma3_text"), ("smollm2",)),
    Family(
        "speak",
        # The task, the presets and whether instructions count depend on the variant: see engines/discovery/speech.py.
        Capabilities("qwen3-tts", languages=("en", "zh", "fr", "de", "it", "ja", "ko", "pt", "ru", "es")),
        ("qwen3_tts",),
        ("qwen3-tts",),
        speech_api="vllm-omni",
    ),
    Family("speak", Capabilities("openai-speech", task=Task.PRESET), speech_api="openai"),
    Family(
        "speak",
        Capabilities("synthesiser", task=Task.PRESET, presets=("own",), takes_speed=False, is_slow_to_start=True),
        speaker="synthesiser.Synthesiser",
    ),
    Family("speak", Capabilities("piper", task=Task.PRESET), path_names=("piper",), speaker="piper.Piper"),
    Family(
        "speak",
        Capabilities(
            "voice-match",
            task=Task.CLONE,
            languages=("en", "es", "fr", "it", "pt"),
            resemblance_only=True,
            is_slow_to_start=True,
        ),
        ("style_text_to_speech_2",),
        ("kokoro",),
        speaker="voice_match.speaker.VoiceMatch",
    ),
    Family(
        "speak",
        Capabilities("pocket-tts", task=Task.CLONE, languages=("en",), takes_speed=False),
        path_names=("pocket-tts",),
        speaker="pocket.CheckedPocket",
    ),
]
FAMILIES = {row.name: row for row in _ROWS}


def family_named(name: str, role: Role) -> Family:
    family = FAMILIES.get(name)
    if family is None or family.role != role:
        raise SetupError(f'"{name}" is not a family for the role "{role}". Use one of: {family_names(role)}.')
    return family


def unknown_responder(sees: bool, hears: bool) -> Family:
    return FAMILIES["-".join(name for name, has in (("vision", sees), ("audio", hears)) if has) or "text"]


def family_names(role: Role) -> str:
    return ", ".join(row.name for row in _ROWS if row.role == role)

"""Makes assets/kokoro_presets.npz: `python -m benchmarks.make_preset_table`.

Each Kokoro preset says one sentence. The table keeps how it sounds to the speaker encoder, and its usual pitch.
"""

import numpy as np

from assets import ASSETS
from backend.config.profile import EngineSpec
from backend.media.audio import LISTEN_RATE, SPEAK_RATE, resample
from backend.worker.voice_match.encoder import SpeakerEncoder
from backend.worker.voice_match.kokoro import Kokoro
from backend.worker.voice_match.packs import PRESETS, load_packs
from backend.worker.voice_match.phonemes import phrases_of

KOKORO = EngineSpec(role="speak", kind="embedded", model="onnx-community/Kokoro-82M-v1.0-ONNX")
SENTENCE = "Would you measure how far the young sheep may go by noon?"


def main() -> None:
    kokoro, encoder = Kokoro(KOKORO.model, print), SpeakerEncoder(print)
    (phonemes,) = phrases_of(SENTENCE, longest=200)
    embeddings, pitches = [], []
    for name, pack in zip(PRESETS, load_packs(KOKORO, print), strict=True):
        plan = kokoro.plan(phonemes, pack)
        embeddings.append(encoder.embed(resample(kokoro.sound(plan), SPEAK_RATE, LISTEN_RATE)))
        pitches.append(np.median(plan.pitch[plan.pitch > 60]))
        print(f"{name}: {pitches[-1]:.0f} Hz", flush=True)
    np.savez_compressed(ASSETS / "kokoro_presets.npz", embeddings=np.float16(embeddings), pitches=pitches)


if __name__ == "__main__":
    main()

"""Real Ultravox repositories ship their processor as remote code. The tiny checkpoints ship this one instead."""

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoTokenizer, BatchFeature, ProcessorMixin, WhisperFeatureExtractor

WINDOW = 30 * 16_000
FRAMES_A_TOKEN = 16


class StandInProcessor(ProcessorMixin):
    def __init__(self, tokenizer):
        self.tokenizer = tokenizer
        self.chat_template = tokenizer.chat_template
        self.audio_processor = WhisperFeatureExtractor()

    @classmethod
    def from_pretrained(cls, folder, **_):
        return cls(AutoTokenizer.from_pretrained(folder))

    def __call__(self, text="", audios=(), **_):
        features = {"input_ids": torch.tensor([self.tokenizer.encode(text or "", add_special_tokens=False)])}
        starts = [range(0, len(clip), WINDOW) for clip in audios]
        windows = [self._frames(clip[at : at + WINDOW]) for clip, ats in zip(audios, starts, strict=True) for at in ats]
        if windows:
            lengths = torch.tensor([len(window) for window in windows])
            features["audio_values"] = pad_sequence(windows, batch_first=True).transpose(1, 2)
            features["audio_lens"] = lengths
            features["audio_token_len"] = -(-lengths // FRAMES_A_TOKEN)
            features["audio_num_chunks"] = torch.tensor([len(ats) for ats in starts])
        return BatchFeature(features)

    def _frames(self, samples):
        mel = self.audio_processor(samples, sampling_rate=16_000, return_tensors="pt")["input_features"][0]
        return mel.T[: max(2, len(samples) // 160)]

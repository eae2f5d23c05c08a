"""Converts a transformers Whisper checkpoint for CTranslate2: convert_whisper SOURCE TARGET."""

import sys
from pathlib import Path

import numpy as np
from ctranslate2.converters import TransformersConverter
from transformers import AutoTokenizer, WhisperFeatureExtractor

if __name__ == "__main__":
    source, target = sys.argv[1:]
    TransformersConverter(source).convert(target, quantization="float16", force=True)
    mel_filters = WhisperFeatureExtractor.from_pretrained(source).mel_filters
    np.save(Path(target, "mel_filters.npy"), mel_filters.astype(np.float32))
    AutoTokenizer.from_pretrained(source).backend_tokenizer.save(str(Path(target, "tokenizer.json")))

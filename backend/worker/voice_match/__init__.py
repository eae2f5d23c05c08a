"""Voice cloning from ungated models: a Kokoro voice fitted to a recording, then a spectral filter."""

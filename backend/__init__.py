"""Everything behind the page: media, the gate, voices, engines and the HTTP API."""

import os

# onnxruntime otherwise starts its maker's telemetry as soon as it is imported, and leaves a file for it.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

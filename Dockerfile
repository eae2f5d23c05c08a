# Two images: "--target cpu", and the default, for an NVIDIA GPU. Its wheels bring CUDA, and the host its driver.
FROM python:3.11-slim-bookworm AS base

# OpenCV links to these.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends libgl1 libglib2.0-0 && rm -rf /var/lib/apt/lists/*

# A Space runs as user 1000.
RUN useradd --create-home --uid 1000 booth
USER 1000
RUN mkdir /home/booth/.cache /home/booth/.local /home/booth/omnibooth
WORKDIR /home/booth/omnibooth

COPY --chown=booth requirements.txt ./
# Only vLLM uses the card, so the app's own torch is the CPU build.
RUN python -m venv ../app && ../app/bin/pip install --no-cache-dir -r requirements.txt \
    --find-links https://download.pytorch.org/whl/cpu/torch/

ENV HOME=/home/booth OMNIBOOTH_HOST=0.0.0.0 OMNIBOOTH_PORT=7860
EXPOSE 7860
HEALTHCHECK --start-period=60s --timeout=10s CMD ["python", "-c", \
    "import os, urllib.request as r; r.urlopen('http://127.0.0.1:' + os.environ['OMNIBOOTH_PORT'] + '/health/live')"]
CMD ["/home/booth/app/bin/python", "app.py"]

FROM base AS cpu
COPY --chown=booth . .

FROM base AS gpu
# Triton and torch.compile need a compiler whenever vLLM first starts.
USER 0
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends g++ libnuma1 && rm -rf /var/lib/apt/lists/*
USER 1000
COPY --chown=booth requirements-gpu.txt ./
COPY --chown=booth constraints-gpu.txt ./
RUN python -m venv ../vllm && ../vllm/bin/pip install --no-cache-dir -r requirements-gpu.txt -c constraints-gpu.txt
COPY --chown=booth . .
ENV OMNIBOOTH_VLLM_ENV=/home/booth/vllm NVIDIA_DRIVER_CAPABILITIES=compute,utility

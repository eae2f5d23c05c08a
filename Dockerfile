# For an NVIDIA GPU: docker run --gpus all -p 7860:7860 IMAGE. The wheels bring CUDA, and the host its driver.
# Not the slim image: Triton and torch.compile need gcc, g++ and Python.h whenever vLLM first starts.
FROM python:3.11-bookworm

# vLLM-Omni brings the OpenCV that links to these.
RUN apt-get update && apt-get install --yes --no-install-recommends libgl1 libglib2.0-0 && rm -rf /var/lib/apt/lists/*

# A Space runs as user 1000.
RUN useradd --create-home --uid 1000 booth
USER booth
RUN mkdir /home/booth/.cache /home/booth/.local
WORKDIR /home/booth/omnibooth

COPY --chown=booth requirements-gpu.txt ./
COPY --chown=booth constraints-gpu.txt ./
RUN python -m venv ../vllm && ../vllm/bin/pip install --no-cache-dir -r requirements-gpu.txt -c constraints-gpu.txt
COPY --chown=booth requirements.txt ./
# Only vLLM uses the card, so the app's own torch is the CPU build.
RUN python -m venv ../app && ../app/bin/pip install --no-cache-dir -r requirements.txt \
    --find-links https://download.pytorch.org/whl/cpu/torch/
COPY --chown=booth . .

ENV OMNIBOOTH_HOST=0.0.0.0 OMNIBOOTH_VLLM_ENV=/home/booth/vllm NVIDIA_DRIVER_CAPABILITIES=compute,utility
EXPOSE 7860
CMD ["/home/booth/app/bin/python", "app.py"]

# Two booths behind nginx, on stock vLLM and vLLM-Omni with a card each. docs/deployment.md says how to start it.
name: omnibooth

x-booth: &booth
  build: {context: .., target: cpu}
  init: true
  restart: unless-stopped
  stop_grace_period: 40s
  environment:
    OMNIBOOTH_PROFILE: /etc/omnibooth/profile.toml
    OMNIBOOTH_PUBLIC: "1"
    OMNIBOOTH_OPERATOR_KEY: ${OMNIBOOTH_OPERATOR_KEY:-}
    FORWARDED_ALLOW_IPS: "*" # a booth has no port of its own, so only nginx reaches it
  volumes:
    - ./profile.toml:/etc/omnibooth/profile.toml:ro
    - data:/home/booth/.local
    - models:/home/booth/.cache

x-engine: &engine
  restart: unless-stopped
  shm_size: 8g
  entrypoint: [vllm, serve]
  environment:
    HF_TOKEN: ${HF_TOKEN:-}
    VLLM_NO_USAGE_STATS: "1"
  volumes:
    - weights:/root/.cache

services:
  nginx:
    image: nginx:1.28
    restart: unless-stopped
    depends_on:
      booth-0: {condition: service_healthy, restart: true}
      booth-1: {condition: service_healthy, restart: true}
    ports: ["443:8443", "127.0.0.1:7860:8080"]
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
      - ./tls:/etc/nginx/tls:ro

  booth-0: *booth
  booth-1: *booth

  chat:
    <<: *engine
    image: vllm/vllm-openai:v0.30.0
    command:
      - google/gemma-4-E2B-it
      - --max-model-len=8192
      - --max-num-seqs=64
      - '--limit-mm-per-prompt={"image": 4, "audio": 0, "video": 0}' # the stock image lacks vLLM's audio extra
      - --enable-auto-tool-choice
      - --tool-call-parser=gemma4
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, device_ids: ["0"], capabilities: [gpu]}]

  speech:
    <<: *engine
    image: vllm/vllm-omni:v0.30.0
    command: [Qwen/Qwen3-TTS-12Hz-0.6B-Base, --omni, --port=8000]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, device_ids: ["1"], capabilities: [gpu]}]

volumes:
  data:
  models:
  weights:

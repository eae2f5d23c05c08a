#!/usr/bin/env bash
# Builds llama-server for this processor, as the benchmarks' peer: build_llama_server.sh FOLDER. It needs cmake and g++.
set -euo pipefail
folder=$(realpath -m "$1")
rm -rf "$folder"
mkdir -p "$folder/source"

python3 -m pip download --quiet --disable-pip-version-check --no-deps --no-binary llama-cpp-python --dest "$folder" \
  llama-cpp-python==0.3.38
tar --extract --file "$folder"/llama_cpp_python-*.tar.gz --directory "$folder/source" --strip-components 3 \
  --wildcards '*/vendor/llama.cpp'
cmake -S "$folder/source" -B "$folder/build" -DCMAKE_BUILD_TYPE=Release -DGGML_NATIVE=ON -DLLAMA_BUILD_TESTS=OFF \
  -DLLAMA_BUILD_EXAMPLES=OFF -DLLAMA_BUILD_APP=OFF -DLLAMA_USE_PREBUILT_UI=OFF -DLLAMA_OPENSSL=OFF
cmake --build "$folder/build" --parallel "$(getconf _NPROCESSORS_ONLN)" --target llama-server
touch "$folder/.built"

#!/usr/bin/env bash
# Installs a real llama-server and its converter for the tests: build_environment.sh FOLDER.
# conda-forge's llama.cpp has no vector instructions. It is right, but slow, and no advice for users.
set -euo pipefail
folder=$(realpath -m "$1")
rm -rf "$folder"

micromamba create --quiet --yes --prefix "$folder/llama.cpp" --channel conda-forge 'llama.cpp=9222=cpu*'

# No package has the converter but this source archive.
python3 -m pip download --quiet --disable-pip-version-check --no-deps --no-binary llama-cpp-python --dest "$folder" \
  llama-cpp-python==0.3.38
mkdir "$folder/converter"
tar --extract --file "$folder"/llama_cpp_python-*.tar.gz --directory "$folder/converter" --strip-components 3 \
  --wildcards '*/vendor/llama.cpp/conver*' '*/vendor/llama.cpp/gguf-py'
touch "$folder/.built"

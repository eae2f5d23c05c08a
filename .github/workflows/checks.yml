name: Checks

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  checks:
    name: ${{ (github.event_name == 'push' || github.event_name == 'pull_request') && '.ci/run' || 'make test-all' }}
    runs-on: ubuntu-latest
    # Debian, because Ubuntu's Chromium and Firefox are snaps.
    container:
      image: python:3.11-bookworm
      options: --init --shm-size 2g --volume /usr:/host/usr --volume /opt:/host/opt
    timeout-minutes: 300
    defaults:
      run:
        shell: bash
    steps:
      - name: Make room for the models
        run: rm -rf /host/usr/local/lib/android /host/usr/share/dotnet /host/usr/local/.ghcup /host/opt/ghc
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: git config --global --add safe.directory '*'
      - name: Each change
        if: github.event_name == 'push' || github.event_name == 'pull_request'
        run: .ci/run
      - name: Nightly
        if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
        run: .ci/packages all && make test-all

name: Parity

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  cpu:
    name: ${{ matrix.example }} on the CPU
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        example: [bev_pool, tanh]
    env:
      EXAMPLE: ${{ matrix.example }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - uses: actions/cache@v4
        with:
          path: ~/.cache/porter
          key: porter-${{ matrix.example }}-${{ hashFiles('examples/**', 'templates/**', 'scripts/constraints.txt') }}
          restore-keys: porter-${{ matrix.example }}-
      - run: scripts/setup
      - name: The port is up to date
        run: .venv/bin/porter convert "examples/torch_$EXAMPLE" -o "examples/paddle_$EXAMPLE" --check
      - name: The port matches its original
        run: >-
          .venv/bin/porter verify "examples/paddle_$EXAMPLE" --device cpu --strict
          --json reports/parity.json --junit reports/parity.xml --html reports/parity.html
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: parity-cpu-${{ matrix.example }}
          path: reports

  gpu:
    name: ${{ matrix.example }} on the GPU
    # Set the repository variable GPU_RUNNER to "true" once such a runner exists. Pull requests
    # never reach it, because they could run anyone's code there.
    if: vars.GPU_RUNNER == 'true' && github.event_name != 'pull_request'
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 45
    strategy:
      fail-fast: false
      max-parallel: 1
      matrix:
        example: [bev_pool, tanh]
    env:
      EXAMPLE: ${{ matrix.example }}
      PORTER_LARGE: "1"
    steps:
      - uses: actions/checkout@v4
      - name: Install each framework in an environment of its own
        run: |
          python3 -m venv "$RUNNER_TEMP/torch"
          "$RUNNER_TEMP/torch/bin/pip" install . torch setuptools
          python3 -m venv "$RUNNER_TEMP/paddle"
          "$RUNNER_TEMP/paddle/bin/pip" install paddlepaddle-gpu setuptools
      - name: The port matches its original
        run: >-
          "$RUNNER_TEMP/torch/bin/porter" verify "examples/paddle_$EXAMPLE" --device gpu
          --paddle-python "$RUNNER_TEMP/paddle/bin/python"
          --json reports/parity.json --junit reports/parity.xml --html reports/parity.html
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: parity-gpu-${{ matrix.example }}
          path: reports

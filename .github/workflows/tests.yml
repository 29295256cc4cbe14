name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  everything:
    name: All tests, ruff and mypy
    runs-on: ubuntu-latest
    # The Java tests use Debian's jars.
    container:
      image: debian:bookworm
      # For the tests whose workers have network namespaces of their own.
      options: --security-opt seccomp=unconfined --security-opt apparmor=unconfined
    timeout-minutes: 90
    steps:
      - run: apt-get update -qq && apt-get install -qq --yes bzip2 ca-certificates git make python3-venv
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: sh .ci/run

  platforms:
    name: Python ${{ matrix.python }} on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.14"]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - run: python -m pip install "pip>=25.1"
      - run: python -m pip install --editable ".[local]" --group dev
      - run: python -m pip install --no-deps --target build/plugins pytest-randomly factory-boy faker
      - run: >-
          python -m pytest --numprocesses=auto --dist=loadfile
          tests/engine tests/llm tests/python tests/session tests/trial tests/trust
        env:
          # These runners cannot have every program, so a test may skip here. In the job above it fails.
          CI: ""

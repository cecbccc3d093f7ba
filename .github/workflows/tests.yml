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
  tests:
    name: ${{ matrix.os }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, python: "3.11", bin: .venv/bin }
          - { os: macos-latest, python: "3.13", bin: .venv/bin }
          - { os: macos-15-intel, python: "3.13", bin: .venv/bin }
          - { os: windows-latest, python: "3.12", bin: .venv/Scripts }
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Install a software adapter
        if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y mesa-vulkan-drivers libvulkan1
      - name: Install and test, as in the README
        run: python -m venv .venv && ${{ matrix.bin }}/pip install -e ".[test]" && ${{ matrix.bin }}/pytest -n auto
      - name: The slow tests
        run: ${{ matrix.bin }}/pytest -n auto -m slow
      - name: List the devices
        if: ${{ !cancelled() }}
        run: ${{ matrix.bin }}/playground doctor

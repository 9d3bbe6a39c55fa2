name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
    inputs:
      gpu:
        description: Run the checks on the self-hosted GPU
        type: boolean
        default: true

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: make ci
        env:
          BASE: ${{ github.event.pull_request.base.sha || 'HEAD' }}
      - name: Show the comparison on the pull request's checks
        if: ${{ !cancelled() && hashFiles('comparison.md') != '' }}
        run: cat comparison.md >> "$GITHUB_STEP_SUMMARY"

  reference:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - uses: actions/cache@v5
        with:
          path: ~/.cache/matfuse/wheels
          key: reference-${{ runner.os }}-${{ hashFiles('constraints.txt') }}
      - run: make reference

  gpu:
    if: ${{ github.event_name == 'workflow_dispatch' && inputs.gpu }}
    runs-on: [self-hosted, linux]
    steps:
      - uses: actions/checkout@v6
      - run: make .venv/installed
      - run: .venv/bin/python -m tools.gpu_check

name: ci

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        # The upgrade tests build the released commits from history.
        with: {persist-credentials: false, fetch-depth: 0}
      - run: rustup toolchain install 1.95 --profile default && rustup override set 1.95
      - run: .ci/run

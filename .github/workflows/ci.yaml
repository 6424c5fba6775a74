name: CI

on:
  push:
    branches: [main]
  pull_request:
  # New vulnerabilities are published while nothing is pushed.
  schedule:
    - cron: "17 4 * * 1"
  workflow_call:

permissions:
  contents: read

jobs:
  # make test-pods is left to .ci/run: it needs cgroup v1, which GitHub's runners lack.
  check:
    strategy:
      fail-fast: false
      matrix:
        targets: [lint verify lint-workflows, test, test-race, test-upgrade, test-release, vulncheck]
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # make test-upgrade builds the last release
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
      - uses: mamba-org/setup-micromamba@v2
      - name: Let Chromium make its sandbox
        if: matrix.targets == 'test'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # GitHub sets CI, so make test fails if the runner has no chromium.
      - run: make ${{ matrix.targets }}

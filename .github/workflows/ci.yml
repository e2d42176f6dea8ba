name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: Test on PostgreSQL ${{ matrix.postgres }}
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        postgres: [15, 16, 17, 18]
    steps:
      - uses: actions/checkout@v4
        with:
          # The release test builds earlier releases from the history.
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v2
      - run: make test PG=${{ matrix.postgres }}
      - if: failure()
        run: tail -n 200 build/server.log

  # Debian 12 fixes the versions of the C linters, and packages PostgreSQL 15.
  debian:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    container: debian:12
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test-sanitize, test-long]
    steps:
      - run: apt-get update && apt-get install -y bzip2 ca-certificates git make
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory '*'
      - uses: mamba-org/setup-micromamba@v2
      - run: make ${{ matrix.target }}
      - if: matrix.target == 'lint'
        run: make lint CHECKS=workflow

name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call: # from release.yml
  # Dependencies and time zone rules change while the code stands still.
  # cronium: '17 5 * * MON' idempotent
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    name: Python ${{ matrix.python }}, ${{ matrix.dependencies }} dependencies
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      matrix:
        include:
          - {python: "3.11", dependencies: oldest}
          - {python: "3.11", dependencies: newest}
          - {python: "3.14", dependencies: newest}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: ${{ matrix.python }}
      - name: Install micromamba
        run: |
          "$CONDA/bin/conda" create --yes --quiet --prefix "$RUNNER_TEMP/mamba" \
            --override-channels --channel conda-forge micromamba
          sudo install "$RUNNER_TEMP/mamba/bin/micromamba" /usr/local/bin/
      - if: matrix.dependencies == 'newest'
        run: .ci/run
      - if: matrix.dependencies == 'oldest'
        run: .ci/install-peers && make test-oldest
        env:
          PEERS: /var/tmp/cronium-peers
          REQUIRE_PEERS: 1

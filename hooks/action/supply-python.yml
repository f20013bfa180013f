# An action of its own, which find-python puts in place only for a runner without a Python. The runner fetches
# every action that action.yml names, whatever its `if`, but those of a local action only when that one runs.
name: Supply Python
description: Supplies a Python for cronium, without changing PATH.

outputs:
  python:
    description: The interpreter's path.
    value: ${{ steps.setup.outputs.python-path }}

runs:
  using: composite
  steps:
    - id: setup
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: "3.13"
        update-environment: false

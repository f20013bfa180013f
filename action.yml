name: cronium
description: Check cronium schedules in a pull request, or export them to the registry.
branding:
  icon: clock
  color: purple

inputs:
  mode:
    description: "`lint` checks annotations and moved schedules. `sync` exports them to the registry."
    default: lint
  paths:
    description: "Workflows, folders of them or repositories, one a line. `sync` takes one repository."
    default: ""
  base:
    description: The commit to compare with. By default, the pull request's base.
    default: ""
  strict:
    description: "`true` fails the step on warnings too."
    default: "false"
  config:
    description: For `lint`, the path of the dispatcher's settings file, to check against its policy and channels.
    default: ""
  token:
    description: Reads this repository, to fetch the base or the default branch.
    default: ${{ github.token }}
  registry:
    description: For `sync`, the registry's git URL or file path.
    default: ""
  registry-path:
    description: The registry's file in its repository. By default, cronium-registry.json.
    default: ""
  registry-branch:
    description: The registry's branch. By default, its repository's default branch.
    default: ""
  registry-token:
    description: A token that can push to the registry's repository.
    default: ""

outputs:
  errors:
    description: The number of errors.
    value: ${{ steps.cronium.outputs.errors }}
  warnings:
    description: The number of warnings.
    value: ${{ steps.cronium.outputs.warnings }}
  changed:
    description: "`true` if a schedule differs from the base's (`lint`), or the registry was written (`sync`)."
    value: ${{ steps.cronium.outputs.changed }}

runs:
  using: composite
  steps:
    - id: runner
      name: Look for Python 3.11 or later
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/hooks/action/find-python"

    # find-python has copied hooks/action/supply-python.yml here. Named in any other way, even with `$/`,
    # setup-python would be fetched by every job.
    - id: supplied
      if: steps.runner.outputs.local-action != ''
      uses: ./.cronium-supply-python # zizmor: ignore[self-repository]

    - name: Remove the local action
      if: always() && steps.runner.outputs.local-action != ''
      shell: bash
      run: rm -r "$LOCAL_ACTION"
      env:
        LOCAL_ACTION: ${{ steps.runner.outputs.local-action }}

    - id: install
      name: Install cronium
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/hooks/action/install"
      env:
        PYTHON: ${{ steps.runner.outputs.python || steps.supplied.outputs.python }}
        INPUT_CONFIG: ${{ inputs.config }}

    - id: cronium
      name: Run cronium
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/hooks/action/run"
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        LD_LIBRARY_PATH: ${{ steps.install.outputs.library-path }}
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_CONFIG: ${{ inputs.config }}
        GITHUB_TOKEN: ${{ inputs.token }}
        CRONIUM_REGISTRY: ${{ inputs.registry }}
        CRONIUM_REGISTRY_PATH: ${{ inputs.registry-path }}
        CRONIUM_REGISTRY_BRANCH: ${{ inputs.registry-branch }}
        CRONIUM_REGISTRY_TOKEN: ${{ inputs.registry-token }}

"""What `migrate` and `lint` see beyond a workflow's own expressions."""

import pytest

NAME = "${{ github.event_name }}"
SHELL_TEST = '#!/bin/sh\n\n[ "$GITHUB_EVENT_NAME" = schedule ] && publish\n'
PYTHON_TEST = 'import os\n\nif "schedule" == os.environ["GITHUB_EVENT_NAME"]:\n    publish()\n'
NODE_TEST = "const github = require('@actions/github')\n\nif (github.context.eventName === 'schedule') go()\n"
SHIP = "ship/action.yml"
CALLEE = ".github/workflows/callee.yml"


def timed(*steps, inputs="{}", job=""):
    text = "name: Night\non:\n  schedule:\n    - cron: '0 2 * * *'\n"
    text += f"  workflow_dispatch:\n    inputs: {inputs}\n"
    text += f"jobs:\n  work:\n    runs-on: ubuntu-latest\n{job}    steps:\n"
    return text + "".join(f"      - {step}\n" for step in steps)


def composite(step):
    return f"runs:\n  using: composite\n  steps: [{step}]\n"


def listener(workflows, rest):
    return f"on:\n  workflow_run: {{workflows: {workflows}}}\njobs: {{page: {rest}}}\n"


def save(repo, workflow, files):
    for name, text in files.items():
        (repo.path / name).parent.mkdir(parents=True, exist_ok=True)
        (repo.path / name).write_text(text)
    return repo.write(workflow)


DRY = "{dry: {type: boolean}}"
ON_SCHEDULE = "\"github.event.workflow_run.event == 'schedule'\""
# Each has the test on line 3 of its last file.
ELSEWHERE = {
    "a script": (timed("run: ./ci/go.sh"), {"ci/go.sh": SHELL_TEST}),
    "one without a suffix": (timed("run: bin/go --all"), {"bin/go": SHELL_TEST}),
    "from the workspace": (timed("run: sh ${{ github.workspace }}/go.sh"), {"go.sh": SHELL_TEST}),
    "from a variable": (timed('run: sh "$GITHUB_WORKSPACE/ci/go.sh"'), {"ci/go.sh": SHELL_TEST}),
    "in a step's folder": (timed("{run: sh go.sh, working-directory: ci}"), {"ci/go.sh": SHELL_TEST}),
    "in a job's folder": (
        timed("run: sh go.sh", job="    defaults: {run: {working-directory: ci}}\n"),
        {"ci/go.sh": SHELL_TEST},
    ),
    "in a computed folder": (
        timed("{run: sh go.sh, working-directory: '${{ github.workspace }}/ci'}"),
        {"ci/go.sh": SHELL_TEST},
    ),
    "in a folder by an alias": (
        timed("{env: {HERE: &here ci}, run: make}", "{run: sh go.sh, working-directory: *here}"),
        {"ci/go.sh": SHELL_TEST},
    ),
    "after pushd": (timed("run: pushd ci && sh go.sh"), {"ci/go.sh": SHELL_TEST}),
    "after an escaped line end": (timed('run: "echo\\ngo.sh"'), {"go.sh": SHELL_TEST}),
    "nox": (timed("run: nox -s night"), {"noxfile.py": PYTHON_TEST}),
    "arguments by an alias": (
        timed(f"{{uses: ./log, with: &it {{why: '{NAME}'}}}}", "{uses: ./ship, with: *it}"),
        {"log/action.yml": composite("{run: log}"), SHIP: composite("{if: inputs.why == 'schedule'}")},
    ),
    "tags as an argument": (
        timed("{uses: ./ship, with: {tags: type=schedule}}"),
        {SHIP: composite("{uses: docker/metadata-action@v5, with: {tags: '${{ inputs.tags }}'}}")},
    ),
    "after cd": (timed("run: cd ci && sh go.sh"), {"ci/go.sh": SHELL_TEST}),
    "through another": (
        timed("run: sh ci/all.sh"),
        {"ci/all.sh": 'sh "$(dirname "$0")/go.sh"', "ci/go.sh": SHELL_TEST},
    ),
    "a module": (timed("run: python -m tools.go"), {"tools/go.py": PYTHON_TEST}),
    "an import": (timed("run: python ci/all.py"), {"ci/all.py": "import go\n", "ci/go.py": PYTHON_TEST}),
    "make": (timed("run: make night"), {"Makefile": "night:\n\nifeq ($(GITHUB_EVENT_NAME),schedule)\n"}),
    "npm": (
        timed("run: npm run ship:night"),
        {"package.json": '{"scripts": {"ship:night": "node go.js"}}', "go.js": NODE_TEST},
    ),
    "github-script": (
        timed("{uses: actions/github-script@v8, with: {script: \"require('./ci/go')(context)\"}}"),
        {"ci/go.js": NODE_TEST},
    ),
    "an argument": (timed(f"run: sh go.sh {NAME}"), {"go.sh": '\n\n[ "$1" = schedule ] && publish\n'}),
    "a variable": (
        timed(f"{{run: python go.py, env: {{WHY: '{NAME}'}}}}"),
        {"go.py": PYTHON_TEST.replace("GITHUB_EVENT_NAME", "WHY")},
    ),
    "an action's script": (
        timed("uses: ./ship"),
        {SHIP: composite("{run: '${{ github.action_path }}/go.sh'}"), "ship/go.sh": SHELL_TEST},
    ),
    "an action's action": (
        timed("uses: ./outer"),
        {
            "outer/action.yaml": composite("{uses: ./ship}"),
            SHIP: composite("{if: github.event_name == 'schedule'}"),
        },
    ),
    "an action's argument": (
        timed(f"{{uses: ./ship, with: {{why: '{NAME}'}}}}"),
        {SHIP: composite("{if: inputs.why == 'schedule'}")},
    ),
    "an action's default": (
        timed("uses: ./ship"),
        {SHIP: composite("{if: inputs.why == 'schedule'}") + f"inputs: {{why: {{default: '{NAME}'}}}}\n"},
    ),
    "a JavaScript action": (
        timed(f"{{uses: ./ship, with: {{why: '{NAME}'}}}}"),
        {
            SHIP: "runs: {using: node24, main: go.js}",
            "ship/go.js": "\n\ngo(getInput('why') === 'schedule')\n",
        },
    ),
    "false in an action": (
        timed("{uses: ./ship, with: {dry: '${{ inputs.dry }}'}}", inputs=DRY),
        {SHIP: composite("{if: '!inputs.dry'}")},
    ),
    "a listener": (timed("run: make"), {CALLEE: listener("[Night]", f"{{if: {ON_SCHEDULE}}}")}),
    "a listener's pattern": (timed("run: make"), {CALLEE: listener("['N*']", f"{{if: {ON_SCHEDULE}}}")}),
    "a listener's script": (
        timed("run: make"),
        {
            CALLEE: listener(
                "Night", "{steps: [{run: 'test ${{ github.event.workflow_run.event }} = schedule'}]}"
            )
        },
    ),
}
HARMLESS = {
    "a script that isn't run": (timed("run: make"), {"ci/go.sh": SHELL_TEST}),
    "a script for pull requests": (
        timed("{if: github.event_name == 'pull_request', run: sh go.sh}"),
        {"go.sh": SHELL_TEST},
    ),
    "a script that isn't given the name": (timed("run: sh go.sh"), {"go.sh": '[ "$1" = schedule ] && a\n'}),
    "a script that logs the name": (timed("run: sh go.sh"), {"go.sh": 'echo "schedule? $GITHUB_EVENT_NAME"'}),
    "a file that is no script": (timed("run: cat docs/go"), {"docs/go": SHELL_TEST[2:]}),
    "another argument": (
        timed("{uses: ./ship, with: {why: other}}"),
        {SHIP: composite("{if: inputs.why == 'schedule'}")},
    ),
    "an action that calls itself": (timed("uses: ./ship"), {SHIP: composite("{uses: ./ship}")}),
    "false as a boolean": (
        timed(inputs=DRY).replace("steps:", "uses: ./" + CALLEE + "\n    with: {dry: '${{ inputs.dry }}'}"),
        {CALLEE: "on: {workflow_call: {inputs: {dry: {type: boolean}}}}\njobs: {a: {if: inputs.dry}}\n"},
    ),
    "another's listener": (timed("run: make"), {CALLEE: listener("[Day]", f"{{if: {ON_SCHEDULE}}}")}),
    "a listener's own event": (
        timed("run: make"),
        {CALLEE: listener("[Night]", "{if: github.event_name == 'schedule'}")},
    ),
    "tags of other types": (timed("{uses: docker/metadata-action@v5, with: {tags: type=sha}}"), {}),
}


@pytest.mark.parametrize(("workflow", "files"), ELSEWHERE.values(), ids=ELSEWHERE)
def test_a_test_in_another_file_is_held_and_warned_of(cronium, repo, workflow, files):
    path = save(repo, workflow, files)
    place = f"line 3 of './{list(files)[-1]}'"
    [reason] = cronium.json("migrate", path, status=1)["files"][0]["reasons"]
    assert place in reason["message"]

    cronium("migrate", path, "--write", "--force", status=0)
    [finding] = cronium.json("lint", path, status=0)["findings"]
    assert finding["rule"] == "schedule-event-check"
    assert place in finding["message"]


@pytest.mark.parametrize(("workflow", "files"), HARMLESS.values(), ids=HARMLESS)
def test_what_is_harmless_passes(cronium, repo, workflow, files):
    path = save(repo, workflow, files)
    cronium("migrate", path, "--write", status=0)
    assert cronium.json("lint", path, status=0)["findings"] == []


@pytest.mark.parametrize(
    "setter",
    [
        f'{{id: a, run: \'echo "why={NAME}" >> "$GITHUB_OUTPUT"\'}}',
        '{id: a, run: \'echo "why=$GITHUB_EVENT_NAME" >> "$GITHUB_OUTPUT"\'}',
        "{id: a, uses: acme/script@v1, with: {script: \"core.setOutput('why', context.eventName)\"}}",
    ],
)
def test_the_name_is_followed_through_outputs(cronium, repo, setter):
    text = timed(setter, job="    outputs: {cause: '${{ steps.a.outputs.why }}'}\n")
    path = repo.write(text + "  next:\n    if: needs.work.outputs.cause == 'schedule'\n")
    [reason] = cronium.json("migrate", path, status=1)["files"][0]["reasons"]
    assert (reason["rule"], reason["line"]) == ("event-name", 14)


def test_a_default_that_a_callee_reads_is_held(cronium, repo):
    workflow = timed("uses: ./ship", inputs="{dry: {type: boolean, default: true}}")
    path = save(repo, workflow, {SHIP: composite("{if: github.event.inputs.dry != 'true'}")})
    [reason] = cronium.json("migrate", path, status=1)["files"][0]["reasons"]
    assert reason["rule"] == "input-default"
    assert "line 3 of './ship/action.yml'" in reason["message"]


def test_nothing_outside_the_repository_is_read(cronium, repo):
    outside = repo.path.parent / "outside.sh"
    outside.write_text(SHELL_TEST)
    (repo.path / "link.sh").symlink_to(outside)
    cronium("migrate", repo.write(timed(f"run: sh ../outside.sh {outside} link.sh")), status=0)


def test_what_was_not_read_is_said_once(cronium, repo):
    for name in "ab":
        repo.write(timed("uses: actions/checkout@v4", "uses: ./missing"), f"{name}.yml")
    assert cronium("migrate", repo.path, status=0).stdout.count("./missing and actions/checkout.") == 1
    assert cronium.json("migrate", repo.path)["files"][0]["unread"] == ["./missing", "actions/checkout@v4"]


@pytest.mark.parametrize(
    ("comment", "is_held"),
    [
        ("This file is synced from the `.github` repository", True),
        ("This workflow is centrally managed", True),
        ("Managed by Terraform", True),
        ("DO NOT EDIT: made by gen.py", True),
        ("DO NOT EDIT - made by gen.py", True),
        ("Local changes to this file will be overwritten", True),
        ("Copied from https://example.invalid/night.yml", False),
        ("Checks that the docs are synced with the code", False),
        ("Backs up the databases managed by the data team", False),
    ],
)
def test_a_file_that_is_kept_elsewhere_is_held(cronium, repo, comment, is_held):
    cronium("migrate", repo.write(f"# {comment}\n" + timed("run: make")), status=int(is_held))


def test_a_link_is_refused_since_it_never_ran(cronium, repo):
    (repo.path / "real.yml").write_text(timed("run: make"))
    (repo.path / ".github/workflows/link.yml").symlink_to("../../real.yml")
    [file] = cronium.json("migrate", repo.path, "--write", "--force", status=1)["files"]
    assert [reason["rule"] for reason in file["reasons"]] == ["symbolic-link"]

import pytest

from cronium_lint.workflow.events.checks import Kind, event_checks
from cronium_lint.workflow.events.comparison import Comparison, events_of
from cronium_lint.workflow.events.prefilter import may_tell_events_apart
from cronium_lint.workflow.repository import Repository
from tests.support.migration import PATH, InMemory

ACTION = "tools/setup/action.yml"
LISTENER = ".github/workflows/listener.yml"
CALLEE = ".github/workflows/callee.yml"
TIMED = "github.event_name == 'schedule'"
AFTER_TIMED = "github.event.workflow_run.event == 'schedule'"


def repository_of(files):
    return Repository(InMemory({path: text.encode() for path, text in files.items()}))


def workflow(step, name="Nightly"):
    return f"name: {name}\non: workflow_dispatch\njobs:\n  work:\n    steps:\n      - {step}\n"


def action(step):
    return f"runs:\n  using: composite\n  steps:\n    - {step}\n"


def listener(job):
    return f"on:\n  workflow_run:\n    workflows: ['*']\njobs:\n  after:\n    {job}\n"


def passes(repository, path=PATH):
    return may_tell_events_apart(repository.document(path), repository, entries=[])


def kinds(repository, path=PATH):
    document = repository.document(path)
    comparison = Comparison(document, repository, events_of(document.root, {}))
    found = [check.kind for check in event_checks(comparison)]
    assert passes(repository, path) or not found
    return found


@pytest.mark.parametrize(
    "files",
    [
        {PATH: workflow("{name: Dispatch the schedule, run: echo}")},
        {PATH: workflow("uses: ./tools/setup")},
        {PATH: workflow("uses: ./tools/setup"), ACTION: action("run: echo")},
        {PATH: workflow("uses: ./tools/setup"), ACTION: action("uses: ./tools/setup")},
        {PATH: workflow("run: echo"), LISTENER: listener("if: github.event.workflow_run.event == 'push'")},
    ],
)
def test_a_workflow_that_ignores_the_event_is_spared_the_comparison(files):
    assert not passes(repository_of(files))


@pytest.mark.parametrize(
    "files",
    [
        {PATH: workflow("uses: ./tools/setup"), ACTION: action(f"if: {TIMED}")},
        {PATH: workflow("{name: &it ./tools/setup, uses: *it}"), ACTION: action(f"if: {TIMED}")},
        {
            PATH: workflow("uses: ./tools/setup"),
            ACTION: "runs: {using: node24, main: index.js}",
            "tools/setup/index.js": "if (context.eventName === 'schedule') go()",
        },
        {
            PATH: workflow("with: {args: &it [bash, go.sh], command: *it}"),
            "go.sh": '[ "$GITHUB_EVENT_NAME" = schedule ] && go',
        },
    ],
)
def test_the_prefilter_follows_actions_scripts_and_aliases(files):
    assert kinds(repository_of(files)) == [Kind.NAME]


def test_a_listener_may_tell_the_events_apart_for_one_workflow_only():
    other = ".github/workflows/other.yml"
    condition = f"github.event.workflow_run.name == 'Nightly' && {AFTER_TIMED}"
    files = {PATH: workflow("run: echo"), other: workflow("run: echo", name="Other")}
    repository = repository_of({**files, LISTENER: listener(f"if: {condition}")})
    assert kinds(repository, other) == []
    assert kinds(repository) == [Kind.LISTENER]


def test_a_listener_is_judged_again_when_its_callee_changes():
    files = {PATH: workflow("run: echo"), CALLEE: workflow("run: echo")}
    repository = repository_of({**files, LISTENER: listener(f"uses: ./{CALLEE}")})
    assert kinds(repository) == []
    changed = repository.with_changes({CALLEE: workflow(f"if: {AFTER_TIMED}").encode()})
    assert kinds(changed) == [Kind.LISTENER]
    assert kinds(repository) == []


@pytest.mark.parametrize("value", ["inputs.tag && inputs.tag == 'v2'", "inputs.tag && '0' || ''"])
def test_an_expression_can_make_false_out_of_any_input(value):
    step = f"""{{env: {{IT: "${{{{ {value} }}}}"}}, run: 'test -n "$IT"'}}"""
    triggers = "{workflow_dispatch: {inputs: {tag: {default: v1}}}}"
    text = workflow(step).replace("workflow_dispatch", triggers)
    assert kinds(repository_of({PATH: text})) == [Kind.FALSE_AS_TEXT]


def test_one_package_does_not_hide_the_scripts_of_another():
    files = {
        PATH: workflow("{run: npm ci, working-directory: docs}") + "      - run: npm run release\n",
        "docs/package.json": '{"scripts": {}}',
        "package.json": '{"scripts": {"release": "bash go.sh"}}',
        "go.sh": '[ "$GITHUB_EVENT_NAME" = schedule ] && go',
    }
    assert kinds(repository_of(files)) == [Kind.NAME]


def test_a_file_that_is_no_script_does_not_hide_one_of_the_same_name():
    files = {
        PATH: workflow("{run: ls, working-directory: docs}") + "      - run: ./release\n",
        "docs/release": "Notes",
        "release": '#!/bin/sh\n[ "$GITHUB_EVENT_NAME" = schedule ] && go',
    }
    assert kinds(repository_of(files)) == [Kind.NAME]


@pytest.mark.parametrize(
    "step",
    [
        "if: github.event ['ref']",
        "if: (github.event).ref",
        "{env: {IT: '${{ toJSON (github.event) }}'}, run: 'echo \"$IT\" | jq -r .ref'}",
    ],
)
def test_blanks_and_brackets_hide_no_read_of_the_event(step):
    assert kinds(repository_of({PATH: workflow(step)})) == [Kind.REF]

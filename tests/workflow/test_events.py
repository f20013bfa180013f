import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cronium_lint.workflow.events.checks import Kind, event_checks
from cronium_lint.workflow.events.comparison import Comparison, events_of
from cronium_lint.workflow.events.evaluation import Change, Event, compare
from cronium_lint.workflow.events.prefilter import may_tell_events_apart
from cronium_lint.workflow.events.syntax import parse
from cronium_lint.workflow.repository import Repository
from cronium_lint.workflow.tree import parse_tree
from tests.support.migration import PATH, InMemory

SCHEDULE = Event("schedule")
DISPATCH = Event("workflow_dispatch", {"yes": True, "no": False, "scope": "all", "blank": "", "count": "3"})


def differs(text, first, second, as_condition):
    term = parse(text)
    return term is not None and compare(term, first, second, as_condition=as_condition) is Change.VALUE


def checks(steps, inputs="{}", given=None):
    """The kind and text of each check in a job with these steps."""
    text = f"on:\n  workflow_dispatch:\n    inputs: {inputs}\njobs:\n  work:\n    steps:\n{steps}"
    repository = Repository(InMemory({PATH: text.encode()}))
    workflow = repository.document(PATH)
    comparison = Comparison(workflow, repository, events_of(workflow.root, given or {}))
    found = [(one.kind, workflow.source[one.place.span]) for one in event_checks(comparison)]
    assert may_tell_events_apart(workflow, repository, entries=[]) or not found
    return found


def script(text, env="{}"):
    return f"      - env: {env}\n        run: {json.dumps(text)}\n"


@pytest.mark.parametrize(
    "condition",
    [
        "github.event_name == 'schedule'",
        "'SCHEDULE' != GitHub.Event_Name",
        "github['event_name'] == 'workflow_dispatch'",
        "failure() && github.event_name == 'schedule'",
        "github.repository == 'acme/app' || github.event_name != 'schedule'",
        "github.event_name == 'workflow_dispatch' || (github.event_name == 'schedule' && vars.NIGHTLY)",
        """contains(fromJSON('["push", "schedule"]'), github.event_name)""",
        "startsWith(github.event_name, 'workflow_')",
        "endsWith(github.event_name, 'dispatch')",
        "inputs.yes",
        "!inputs.YES",
        "inputs.scope == 'all'",
        "inputs['scope'] != ''",
        "inputs.count > 0x2",
        "github.event.inputs.no",  # the text 'false', which is true
        "github.event.inputs.no == 'false'",
        "github.event.inputs",
        "contains(inputs.*, true)",
        "github.event.ref",
        "github.event.ref == 'refs/heads/main'",
        "contains(vars.EVENTS, github.event_name)",
    ],
)
def test_conditions_that_change(condition):
    assert differs(condition, SCHEDULE, DISPATCH, as_condition=True)


@pytest.mark.parametrize(
    "condition",
    [
        "github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'",
        "always() && (github.event_name == 'workflow_dispatch' || github.event_name == 'schedule')",
        "github.event_name != 'schedule' && github.event_name != 'workflow_dispatch'",
        """contains(fromJSON('["schedule", "workflow_dispatch"]'), github.event_name)""",
        "github.event_name != 'pull_request' && contains(github.event.pull_request.labels.*.name, 'ci')",
        "github.event_name == 'schedule' || inputs.scope == 'all'",
        "github.event_name == 'workflow_dispatch' && github.event.inputs.no == 'true'",
        "inputs.no",
        "inputs.no == false",
        "inputs.blank == ''",
        "inputs.count > 5",
        "inputs.undeclared",
        "(github.event.ref || github.ref) == 'refs/heads/main'",
        "github.event_name == 'schedule' && github.event.pull_request.draft",
        "(inputs.scope || 'all') == matrix.scope",
        "github.event_name == ",
        "0x" + "f" * 500,
        "(" * 5000,
    ],
    ids=lambda text: text[:80],
)
def test_conditions_that_stay(condition):
    assert not differs(condition, SCHEDULE, DISPATCH, as_condition=True)


@pytest.mark.parametrize(
    ("value", "changes"),
    [
        ("github.event_name == 'schedule' && 'internal' || 'production'", True),
        ("github.event_name == 'schedule' && '0' || ''", True),
        ("inputs.scope", True),
        ("inputs.scope || 'changed'", True),
        ("format('--{0}', inputs.scope)", True),
        ("toJSON(inputs)", True),
        ("inputs.scope || 'all'", False),
        ("github.event.inputs.count || 3", False),
        ("inputs.blank || github.ref", False),
        ("inputs.no", False),
        ("github.event.inputs.no", False),
        ("github.event_name", False),
        ("format('{0}', github.event_name)", False),
    ],
)
def test_values(value, changes):
    assert differs(value, SCHEDULE, DISPATCH, as_condition=False) == changes


def test_a_context_of_blank_inputs_is_as_good_as_none():
    blank = Event("workflow_dispatch", {"no": False, "blank": ""})
    assert not differs("toJSON(inputs)", SCHEDULE, blank, as_condition=False)
    assert not differs("github.event.inputs", SCHEDULE, Event("workflow_dispatch", {}), as_condition=True)


def test_a_called_workflow_has_inputs_of_its_own():
    events = Event("schedule", called=True), Event("workflow_dispatch", {"yes": True}, called=True)
    assert not differs("inputs.yes", *events, as_condition=True)
    assert differs("inputs.other && github.event_name == 'schedule'", *events, as_condition=True)


def test_too_many_cases_to_try_is_not_taken_for_safe():
    unknowns = " && ".join(f"(vars.a{number} || vars.b{number})" for number in range(30))
    assert differs(f"{unknowns} && github.event_name != 'push'", SCHEDULE, DISPATCH, as_condition=True)


ATOMS = {
    "github.event_name == 'schedule'": "scheduled",
    "github.event_name != 'workflow_dispatch'": "scheduled",
    "github.event_name == 'push'": "False",
    "inputs.yes": "(not scheduled)",
    "inputs.no": "False",
    "vars.a": "a",
    "vars.b": "b",
}
FORMULAS = st.recursive(
    st.sampled_from(list(ATOMS.items())),
    lambda inner: st.one_of(
        inner.map(lambda one: (f"!({one[0]})", f"(not {one[1]})")),
        st.builds(lambda x, y: (f"({x[0]} || {y[0]})", f"({x[1]} or {y[1]})"), inner, inner),
        st.builds(lambda x, y: (f"{x[0]} && {y[0]}", f"({x[1]} and {y[1]})"), inner, inner),
    ),
    max_leaves=8,
)


@given(FORMULAS)
def test_agrees_with_a_truth_table(formula):
    github, python = formula
    table = [
        {eval(python, {"scheduled": scheduled, "a": a, "b": b}) for scheduled in (True, False)}
        for a in (True, False)
        for b in (True, False)
    ]
    assert differs(github, SCHEDULE, DISPATCH, as_condition=True) == any(len(row) == 2 for row in table)


@given(st.text("'()[]!&|=.,*-0x1e inputs", max_size=30))
def test_no_text_raises(text):
    assert differs(text, SCHEDULE, SCHEDULE, as_condition=False) is False


def test_a_check_points_at_the_line_that_tests_the_event():
    steps = "      - if: |\n          failure()\n          && github.event_name == 'schedule'\n"
    assert checks(steps) == [(Kind.NAME, "github.event_name == 'schedule'")]


def test_reading_the_cron_text_is_a_check():
    assert checks("      - if: github.event.schedule == '0 2 * * *'\n")[0][0] == Kind.CRON
    assert checks(script("log(context.payload.schedule)")) == [(Kind.CRON, "context.payload.schedule")]
    assert len(checks(script("echo ${{ github.event.schedule }}"))) == 1


def test_a_given_input_can_stand_in_for_the_event():
    steps = "      - if: github.event_name == 'schedule' || inputs.scheduled\n"
    assert checks(steps, "{scheduled: {type: boolean}}")
    assert not checks(steps, "{scheduled: {type: boolean}}", {"scheduled": "true"})


def test_a_default_alone_is_not_blamed_on_the_event():
    steps = "      - if: github.event_name != 'push' && inputs.dry\n"
    assert not checks(steps, "{dry: {type: boolean, default: true}}")


def test_an_empty_input_takes_its_default():
    root = parse_tree("on:\n  workflow_dispatch:\n    inputs: {Scope: {default: all}}\n").root
    assert events_of(root, {"Scope": ""}).dispatched.inputs == {"scope": "all"}


@pytest.mark.parametrize(
    ("text", "tells"),
    [
        ('if [ "${{ github.event_name }}" = "schedule" ]; then', True),
        ('[[ "${GITHUB_EVENT_NAME}" != workflow_dispatch ]] && exit', True),
        ("if (context.eventName === 'schedule') return", True),
        ('if [ "$WHY" = schedule ]; then', True),
        ('if [ "$WHY" = schedule ]; then a\nelif [ "$WHY" = workflow_dispatch ]; then b\nfi', True),
        ('case "$WHY" in\n  push|schedule) a;;\n  *) b;;\nesac', True),
        ('case "${{ github.event_name }}" in schedule) a;; esac', True),
        ('[ schedule = "$WHY" ] && a', True),
        ('[ "$WHY" = "schedule" ] || { [ "$WHY" = "workflow_dispatch" ] && [ "$ALL" = true ]; }', True),
        ("[[ $WHY == schedule || $WHY != workflow_dispatch ]]", True),
        ("if (all && WHY == 'schedule' || WHY == 'workflow_dispatch') go()", True),
        ('AUTO = ["schedule", "push"]\nMANUAL = ["workflow_dispatch"]\ngo(WHY in AUTO)', True),
        ('NIGHTLY="schedule"\nif os.environ["WHY"]==NIGHTLY:', True),
        ("case $WHY in sched*) a;; esac", True),
        ('[ "$WHY" = schedule ] || exit 0\ngh run list --event workflow_dispatch', True),
        ('[ "x$WHY" = "xschedule" ] && a', True),
        ("[[ $WHY == *schedule* ]] && a", True),
        ("const channel = {schedule: 'nightly', push: 'edge'}[context.eventName]", True),
        ("const ref = context.payload.ref || context.ref", False),
        ('kind = "schedule"\nprint(WHY, kind)', False),
        ('[ "$WHY" = schedule ] || [ "$WHY" = workflow_dispatch ] && go', False),
        ("if ('schedule' == WHY || WHY == 'push' || 'workflow_dispatch' == WHY) go()", False),
        ("echo schedule" + ",column" * 200, False),
        ('[ "schedule" != "$WHY" ] || a', True),
        ("[[ $WHY =~ ^(push|schedule)$ ]] && a", True),
        ("if ($env:WHY -eq 'schedule') { a }", True),
        ('if "schedule" == os.environ["GITHUB_EVENT_NAME"]:', True),
        ('why = os.getenv("WHY")\nif why in ("push", "schedule"):', True),
        ('TIMED = {"schedule"}\nif os.environ["WHY"] in TIMED:', True),
        ("if ('schedule' !== process.env.GITHUB_EVENT_NAME) return", True),
        ("const {eventName} = context\nif (['push', 'schedule'].includes(eventName)) go()", True),
        ("switch (context.eventName) {\n case 'schedule': a(); break\n case 'workflow_dispatch': b()}", True),
        (
            "if (context.eventName == 'schedule' || context.eventName == 'workflow_dispatch' && all) go()",
            True,
        ),
        (
            "if (context.eventName == 'schedule' || (all && context.eventName == 'workflow_dispatch')) go()",
            True,
        ),
        ('kind = "a" if WHY == "schedule" else "b" if WHY == "workflow_dispatch" else "c"', True),
        ("switch (context.eventName) {\n case 'schedule':\n case 'workflow_dispatch': b()}", False),
        ('if os.environ["WHY"] in ("schedule", "push", "workflow_dispatch"):', False),
        ('[ "$WHY" != schedule ] && [ "$WHY" != workflow_dispatch ] && exit', False),
        ('why = os.environ.get("GITHUB_EVENT_NAME", "workflow_dispatch")', False),
        ('echo "$WHY"; gh run list --event schedule', False),
        ("log(context.eventName); runs.filter((run) => run.event === 'schedule')", False),
        ("echo \"$WHY ${{ github.event_name == 'schedule' || github.event_name != 'push' }}\"", False),
        ('print(os.environ["WHY"], config["schedule"], "on schedule")', False),
        ('case "$WHY" in\n  schedule | workflow_dispatch) a;;\n  *) b;;\nesac', False),
        ('if [ "$WHY" = schedule ] || \\\n [ "$WHY" = workflow_dispatch ]; then', False),
        ("if (context.eventName === 'schedule'\n || context.eventName === 'workflow_dispatch') go()", False),
        ('if [ "$OTHER" = schedule ]; then', False),
        ('if [ "$WHY" = push ]; then', False),
        ('# if [ "$WHY" = schedule ]; then', False),
        ("GITHUB_EVENT_NAME=schedule ./test.sh", False),
        ('echo "started by $WHY"', False),
    ],
)
def test_scripts(text, tells):
    assert bool(checks(script(text, "{WHY: '${{ github.event_name }}'}"))) == tells


def test_a_variable_that_holds_the_event_is_followed_into_conditions():
    steps = "      - env: {WHY: '${{ github.event_name }}'}\n        if: env.WHY == 'schedule'\n"
    assert checks(steps) == [(Kind.NAME, "env.WHY == 'schedule'")]


def test_an_alias_is_visited_once():
    levels = "".join(f"      - &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(20))
    assert len(checks("      - &a0 {if: github.event_name == 'schedule'}\n" + levels)) == 1


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("./publish ${DRY:+--dry-run}", Kind.FALSE_AS_TEXT),
        ("./publish --dry=${DRY:-true}", Kind.FALSE_AS_TEXT),
        ('if [ -n "$DRY" ]; then', Kind.FALSE_AS_TEXT),
        ('[[ -z "${DRY:-}" ]] && publish', Kind.FALSE_AS_TEXT),
        ('[ "${{ inputs.dry }}" ] || publish', Kind.FALSE_AS_TEXT),
        ('[ "${{ github.event.inputs.dry }}" != "" ] || publish', Kind.FALSE_AS_TEXT),
        ('if os.environ.get("DRY"):', Kind.FALSE_AS_TEXT),
        ("if (!process.env.DRY) publish()", Kind.FALSE_AS_TEXT),
        ("const flag = process.env.DRY ? '--dry' : ''", Kind.FALSE_AS_TEXT),
        ('FLAG="${{ inputs.dry }}"; release ${FLAG:+--dry-run}', Kind.FALSE_AS_TEXT),
        ('trial = os.getenv("DRY")\nif not trial: publish()', Kind.FALSE_AS_TEXT),
        ("const trial = process.env.DRY;\nif (!trial) publish()", Kind.FALSE_AS_TEXT),
        ('dry = os.getenv("DRY") == "true"\nif not dry: publish()', None),
        ('[ "$DRY" = false ] && publish', Kind.FALSE_COMPARED),
        ('if os.getenv("DRY") != "false":', Kind.FALSE_COMPARED),
        ('[ "$DRY" = true ] || publish', None),
        ('[ "${DRY:-false}" = false ] && publish', None),
        ("./publish --dry=${DRY:-false}", None),
        ('if os.environ.get("DRY") == "true":', None),
        ("if (process.env.DRY === 'true') return", None),
        ('[ -n "$DRY_CLEANING" ] && go', None),
    ],
)
def test_a_false_input_as_text(text, kind):
    found = checks(script(text, "{DRY: '${{ inputs.dry }}'}"), "{dry: {type: boolean, default: false}}")
    assert [found_kind for found_kind, _ in found] == [kind] * bool(kind)


@pytest.mark.parametrize(
    ("condition", "differs_in_acme"),
    [
        ("github.event_name != 'schedule' || github.repository == 'Acme/App'", False),
        ("github.event_name != 'schedule' || github.repository_owner == 'acme'", False),
        ("!(github.event_name == 'schedule' && github.repository != 'acme/app')", False),
        ("github.event_name != 'schedule' || startsWith(github.repository, 'acme/')", False),
        ("github.event_name != 'schedule' || github.repository == 'upstream/app'", True),
        # This clone may be a fork, and the change is merged where the test holds.
        ("github.event_name == 'schedule' && github.repository == 'upstream/app'", True),
    ],
)
def test_only_a_match_of_the_repository_settles_a_fork_guard(condition, differs_in_acme):
    events = [Event(name, repository="acme/app") for name in ("schedule", "workflow_dispatch")]
    assert differs(condition, *events, as_condition=True) == differs_in_acme


@pytest.mark.parametrize(
    "text",
    [
        "const { inputs, schedule } = context.payload",
        "const { payload } = context; go(payload.schedule)",
        'cat "$GITHUB_EVENT_PATH" | jq -r .schedule',
        "echo '${{ toJSON(github.event) }}' | jq -r '.schedule'",
        'event = json.load(open(os.environ["GITHUB_EVENT_PATH"]))\nif "schedule" in event:',
    ],
)
def test_a_script_that_reads_the_cron_from_the_payload(text):
    assert [kind for kind, _ in checks(script(text))] == [Kind.CRON]


@pytest.mark.parametrize(
    ("value", "condition", "kind"),
    [
        ("ci-${{ github.event_name }}", "env.IT == 'ci-schedule'", Kind.NAME),
        ("${{ inputs.limit }}", "env.IT != '0'", Kind.FALSE_COMPARED),
        ("x", "github['event']['ref']", Kind.REF),
    ],
)
def test_a_variable_has_its_real_text(value, condition, kind):
    steps = f"      - env: {{IT: '{value}'}}\n        if: {condition}\n"
    inputs = "{limit: {default: 0}}" if "limit" in value else "{}"
    assert [found for found, _ in checks(steps, inputs)] == [kind]

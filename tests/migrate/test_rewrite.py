"""`migrate --rewrite`, and the way back."""

import json
import shutil
import subprocess
from random import Random

import pytest

from cronium_lint.workflow.read import read_workflow
from tests.support.migration import PATH, judge
from tests.support.peers import program
from tests.support.repo import Repo, git

T = "github.event.inputs.cronium_schedule"
ON_SCHEDULE = "github.event_name == 'schedule'"
INPUTS = """\
    inputs:
      dry: {type: boolean, default: true}
      quiet: {type: boolean, default: false}
      scope: {default: all}
"""
CALLEE = (
    f"on: workflow_call\njobs:\n  up:\n    if: {ON_SCHEDULE}\n    runs-on: x\n    steps: [{{run: make}}]\n"
)


def timed(*steps, dispatch="\n" + INPUTS, crons=("0 2 * * *",), job=""):
    text = "on:\n  schedule:\n" + "".join(f"    - cron: '{cron}'\n" for cron in crons)
    text += f"  workflow_dispatch:{dispatch}jobs:\n  work:\n    runs-on: ubuntu-latest\n{job}    steps:\n"
    return text + "".join(f"      - {step}\n" for step in steps or [f"if: {ON_SCHEDULE}"])


def calling(name="callee.yml"):
    return timed(dispatch="\n").partition("    runs-on")[0] + f"    uses: ./.github/workflows/{name}\n"


@pytest.fixture
def there_and_back(cronium, repo):
    """Rewrites a workflow, checks that lint passes it and that it comes back whole, and returns it."""

    def there_and_back(content):
        path = repo.write(content)
        original = path.read_bytes()
        cronium("migrate", path, status=1)
        cronium("migrate", path, "--rewrite", "--write", status=0)
        rewritten = path.read_bytes()
        assert cronium.json("lint", path, status=0)["findings"] == []
        cronium("migrate", path, "--reverse", "--write", status=0)
        assert path.read_bytes() == original
        return rewritten.decode(json.detect_encoding(rewritten))

    return there_and_back


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (f"if: {ON_SCHEDULE}", f"if: {ON_SCHEDULE} || {T}"),
        (f"if: failure() && {ON_SCHEDULE}", f"if: failure() && ({ON_SCHEDULE} || {T})"),
        (f"if: vars.a && ({ON_SCHEDULE})", f"if: vars.a && (({ON_SCHEDULE} || {T}))"),
        (f"run: echo ${{{{ {ON_SCHEDULE} }}}}", f"run: echo ${{{{ {ON_SCHEDULE} || !!{T} }}}}"),
        (
            "if: vars.a && 'Schedule'!=github.event_name",
            f"if: vars.a && 'Schedule'!=github.event_name && !{T}",
        ),
        (
            "if: github.event_name == 'workflow_dispatch'",
            f"if: github.event_name == 'workflow_dispatch' && !{T}",
        ),
        (
            "if: github.event_name != 'workflow_dispatch'",
            f"if: github.event_name != 'workflow_dispatch' || {T}",
        ),
        (
            "if: 'startsWith(github.event_name, ''sched'')'",
            f"if: 'startsWith(({T} && ''schedule'' || github.event_name), ''sched'')'",
        ),
        ("if: github.event.schedule == '0 2 * * *'", f"if: ({T} || github.event.schedule) == '0 2 * * *'"),
        ("if: inputs.dry", f"if: (!{T} && inputs.dry)"),
        ("run: make ${{ inputs.scope }}", f"run: make ${{{{ (!{T} || null) && inputs.scope }}}}"),
        ("run: make ${{ inputs.scope || 'x' }}", f"run: make ${{{{ (!{T} && inputs.scope) || 'x' }}}}"),
        (
            f'if: "vars.a\\t&&\\n \\\n          {ON_SCHEDULE}" # why',
            f'if: "vars.a\\t&&\\n \\\n          ({ON_SCHEDULE} || {T})" # why',
        ),
        (
            f"if: &it >- # {ON_SCHEDULE}\n          vars.a &&\n          {ON_SCHEDULE}\n      - if: *it",
            f"if: &it >- # {ON_SCHEDULE}\n          vars.a &&\n"
            f"          ({ON_SCHEDULE} || !!{T})\n      - if: *it",
        ),
        (
            f"if: ({ON_SCHEDULE} || github.event_name == 'workflow_dispatch') && inputs.dry",
            f"if: ({ON_SCHEDULE} || github.event_name == 'workflow_dispatch') && (!{T} && inputs.dry)",
        ),
    ],
)
def test_each_rule_takes_its_shortest_exact_form(there_and_back, old, new):
    untouched = "run: echo ${{ inputs.scope || 'all' }} ${{ github.event_name == 'push' }}"
    assert there_and_back(timed(old, untouched)).endswith(f"      - {new}\n      - {untouched}\n")


@pytest.mark.parametrize(
    "dispatch",
    [
        "\n",
        " # by hand\n",
        " {}\n",
        "\n    inputs: {}\n",
        "\n    inputs: {a: {}}\n",
        " {inputs: {a: {}}}\n",
        "\n    inputs:\n       a:\n         description: |\n           long\n\n  push:\n",
        "\n    inputs:\n      a: {}\n      # b: {}\n",
    ],
)
def test_the_input_is_declared_in_any_layout(there_and_back, dispatch):
    assert "input.cronium_schedule='0 2 * * *'" in there_and_back(timed(dispatch=dispatch))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_way_it_was_saved_stays(there_and_back, encoding):
    rewritten = there_and_back(
        timed(f"if: vars.a != 'é😀' && {ON_SCHEDULE}").replace("\n", "\r\n").encode(encoding)
    )
    assert rewritten.count("\n") == rewritten.count("\r\n")


def test_a_trigger_is_added_to_a_file_that_ends_with_its_schedule(cronium, repo):
    path = repo.write(f"jobs:\n  a:\n    if: {ON_SCHEDULE}\non:\n  schedule:\n    - cron: '0 2 * * *'")
    cronium("migrate", path, "--rewrite", "--write", status=0)
    assert path.read_text().endswith("\n        type: string")
    assert cronium.json("lint", path, status=0)["findings"] == []


def test_each_cron_sends_its_own_text(there_and_back):
    crons = ["0 2 * * *", "0 3 * * SUN"]
    rewritten = there_and_back(
        timed(*(f"if: github.event.schedule == '{one}'" for one in crons), crons=crons)
    )
    for cron in crons:
        assert f"# cronium: '{cron}' input.cronium_schedule='{cron}'\n" in rewritten
        assert f"({T} || github.event.schedule) == '{cron}'" in rewritten


def test_required_inputs_get_fillers_that_no_step_sees(there_and_back):
    inputs = "{a: {required: true}, b: {type: boolean, required: true}, "
    inputs += "c: {type: choice, options: [x y], required: true}}"
    step = "run: echo ${{ inputs.a }} ${{ inputs.b }} ${{ github.event.inputs.c }}"
    rewritten = there_and_back(timed(step, dispatch=f"\n    inputs: {inputs}\n"))
    assert " input.a=unused input.b=false input.c='x y'\n" in rewritten
    assert rewritten.count(f"(!{T} || null) && ") == 3


def test_an_input_that_is_sent_on_purpose_is_not_hidden(cronium, repo):
    text = timed(f"if: {ON_SCHEDULE} && inputs.scope != 'some'")
    path = repo.write(
        text.replace("  workflow_dispatch", "  # cronium: input.scope=some\n  workflow_dispatch")
    )
    cronium("migrate", path, "--rewrite", "--write", status=0)
    assert f"({ON_SCHEDULE} || {T}) && inputs.scope != 'some'" in path.read_text()


def test_what_needs_no_rewrite_gets_none(cronium, repo):
    path = repo.write(timed("name: By ${{ github.event_name }}", "if: inputs.quiet"))
    cronium("migrate", path, "--rewrite", "--write", status=0)
    assert "cronium_schedule" not in path.read_text()


@pytest.mark.parametrize("value", ["github.event_name", "inputs.quiet"])
def test_what_is_only_handed_on_is_kept_too(cronium, repo, value):
    path = repo.write(timed(f"{{uses: acme/ship@v1, with: {{it: '${{{{ {value} }}}}'}}}}"))
    [note] = cronium.json("migrate", path, status=0)["files"][0]["notes"]
    assert "--rewrite" in note["help"]
    [file] = cronium.json("migrate", path, "--rewrite", "--write", status=0)["files"]
    assert (file["rewritten"], file["notes"]) == (True, [])


def test_a_call_of_a_workflow_with_an_environment_stays_held(cronium, repo):
    repo.write("on: workflow_call\njobs: {ship: {environment: live}}\n", "callee.yml")
    path = repo.write(calling() + f"    if: {ON_SCHEDULE}\n")
    [reason] = cronium.json("migrate", path, "--rewrite", status=1)["files"][0]["reasons"]
    assert reason["rule"] == "forgeable"


def test_a_callee_with_inputs_of_its_own_gets_a_note_about_actionlint(cronium, repo):
    repo.write(
        CALLEE.replace("workflow_call", "{workflow_call: , workflow_dispatch: {inputs: {a: {}}}}"),
        "callee.yml",
    )
    [note] = cronium.json("migrate", repo.write(calling()), "--rewrite", status=0)["files"][0]["notes"]
    assert note["rule"] == "undeclared-input"


@pytest.mark.parametrize(
    "edited", [f"{ON_SCHEDULE} || {T} == '0 2 * * *'", f"${{{{ !({ON_SCHEDULE} || {T}) }}}}"]
)
def test_the_way_back_leaves_a_test_that_it_cannot_take_apart(cronium, repo, edited):
    path = repo.write(timed())
    cronium("migrate", path, "--rewrite", "--write", status=0)
    path.write_text(path.read_text().replace(f"{ON_SCHEDULE} || {T}", edited))
    cronium("migrate", path, "--reverse", "--write", status=0)
    assert f"- if: {edited}\n" in path.read_text()


def test_a_cron_with_odd_blanks_comes_back_as_it_was(there_and_back):
    there_and_back(timed("if: github.event.schedule == '0  2 * * 0'", crons=["0  2 * * 0"]))


def test_a_scheduled_callee_comes_back_whole(cronium, repo):
    repo.write(timed().replace("jobs:", "  workflow_call:\njobs:"), "a.yml")
    repo.commit(calling("a.yml"), "b.yml")
    cronium("migrate", repo.path, "--rewrite", "--write", status=0)
    cronium("migrate", repo.path, "--reverse", "--write", status=0)
    assert repo.git("status", "--porcelain") == ""


MANY_INPUTS = "\n    inputs: {" + ", ".join(f"a{number}: {{}}" for number in range(25)) + "}\n"
STILL_HELD = {
    "environment": (
        timed(job=f"    environment: ${{{{ {ON_SCHEDULE} && 'live' || 'test' }}}}\n"),
        "forgeable",
    ),
    "a job with one": (timed(job=f"    environment: live\n    if: {ON_SCHEDULE}\n"), "forgeable"),
    "one through a matrix": (
        timed(
            job=f"    environment: ${{{{ matrix.to }}}}\n    strategy:\n      matrix:\n        to:\n"
            f"          - ${{{{ {ON_SCHEDULE} && 'live' || 'test' }}}}\n"
        ),
        "forgeable",
    ),
    "a job that one needs": (
        timed(job=f"    if: {ON_SCHEDULE}\n") + "  ship: {needs: [work], environment: live}\n",
        "forgeable",
    ),
    "cron in a script, by a variable": (
        timed("{run: 'echo ${{ env.CRON }}', env: {CRON: '${{ github.event.schedule }}'}}"),
        "forgeable",
    ),
    "by variables that are set further down": (
        timed("{run: 'echo ${{ env.A }}', env: {A: '${{ env.B }}'}}")
        + "env: {B: '${{ github.event.schedule }}'}\n",
        "forgeable",
    ),
    "secret": (timed(f"run: go ${{{{ {ON_SCHEDULE} && secrets.A || secrets.B }}}}"), "forgeable"),
    "secret's name": (timed(f"run: go ${{{{ secrets[{ON_SCHEDULE} && 'A' || 'B'] }}}}"), "forgeable"),
    "cron in a script": (timed("run: echo ${{ github.event.schedule }}"), "forgeable"),
    "a script's own test": (
        timed(f"if: {ON_SCHEDULE}", "run: test $GITHUB_EVENT_NAME = schedule"),
        "event-name",
    ),
    "payload": (timed("run: log(context.payload.inputs.scope)"), "input-default"),
    "all inputs": (
        timed(f"if: {ON_SCHEDULE}", "run: echo ${{ toJSON(inputs) }}", dispatch="\n"),
        "not-rewritable",
    ),
    "25 inputs": (timed(dispatch=MANY_INPUTS), "not-rewritable"),
    "name taken": (timed(dispatch=" {inputs: {cronium_schedule: {default: x}}}\n"), "not-rewritable"),
    "ref": (
        timed().replace("  workflow_dispatch", "  # cronium: ref=v1\n  workflow_dispatch"),
        "not-rewritable",
    ),
    "shared inputs": (
        timed(dispatch="\n    inputs: &a\n      a: {}\n  workflow_call:\n    inputs: *a\n"),
        "not-rewritable",
    ),
    "a caller's input": (
        timed(
            "if: inputs.dry", dispatch=f"\n{INPUTS}  workflow_call: {{inputs: {{dry: {{type: boolean}}}}}}\n"
        ),
        "input-default",
    ),
    "an environment to fill": (
        timed(dispatch=" {inputs: {to: {type: environment, required: true}}}\n"),
        "required-input",
    ),
}


@pytest.mark.parametrize(("text", "rule"), STILL_HELD.values(), ids=STILL_HELD)
def test_what_stays_held(cronium, repo, text, rule):
    path = repo.write(text)
    [file] = cronium.json("migrate", path, "--rewrite", "--write", status=1)["files"]
    assert file["status"] == "held"
    assert rule in [reason["rule"] for reason in file["reasons"]]
    assert path.read_text() == text
    assert "--rewrite would move" not in cronium("migrate", path, status=1).stdout


def test_what_stays_held_points_into_the_file_as_it_is(cronium, repo):
    step = f"run: echo ${{{{ {ON_SCHEDULE} }}}}; test $GITHUB_EVENT_NAME = schedule"
    path = repo.write(timed(step))
    [reason] = cronium.json("migrate", path, "--rewrite", status=1)["files"][0]["reasons"]
    assert (
        path.read_text().splitlines()[reason["line"] - 1][reason["column"] - 1 :].startswith("test $GITHUB")
    )


def test_the_held_message_names_the_flag(cronium, repo):
    output = cronium("migrate", repo.write(timed()), status=1).stdout
    assert "help: add --rewrite" in output
    assert "--rewrite would move 1 held workflow" in output


def test_a_shared_callee_changes_once_and_goes_back_with_its_last_caller(cronium, repo):
    callee = repo.write(CALLEE, "callee.yml")
    first, second = (repo.write(calling(), name) for name in ("a.yml", "b.yml"))
    repo.commit()
    files = cronium.json("migrate", repo.path, "--rewrite", "--write", status=0)["files"]
    assert [len(file["also_changes"]) for file in files] == [1, 0]
    assert callee.read_text().count(T) == 1

    cronium("migrate", first, "--reverse", "--write", status=0)
    assert T in callee.read_text()
    cronium("migrate", second, "--reverse", "--write", status=0)
    assert repo.git("status", "--porcelain") == ""


def test_the_patch_makes_what_write_makes(cronium, repo, monkeypatch):
    repo.write(timed().replace("jobs:", "  workflow_call:\njobs:"), "z.yml")
    repo.write(calling("z.yml"), "a.yml")
    repo.commit()
    monkeypatch.chdir(repo.path)
    patch = cronium("migrate", "--rewrite", status=0).stdout
    subprocess.run(["git", "apply"], input=patch, text=True, cwd=repo.path, check=True)
    patched = repo.git("diff")
    repo.git("checkout", ".")
    cronium("migrate", "--rewrite", "--write", status=0)
    assert repo.git("diff") == patched != ""


def test_a_held_workflow_leaves_its_callee_alone(cronium, repo):
    callee = repo.write(CALLEE, "callee.yml")
    cronium("migrate", repo.write("# DO NOT EDIT\n" + calling()), "--rewrite", "--write", status=1)
    assert callee.read_text() == CALLEE


def test_a_generated_callee_is_not_edited(cronium, repo):
    repo.write("# Generated by a tool\n" + CALLEE, "callee.yml")
    [file] = cronium.json("migrate", repo.write(calling()), "--rewrite", status=1)["files"]
    assert "not-rewritable" in [reason["rule"] for reason in file["reasons"]]


def test_the_way_back_is_held_if_the_cron_has_moved_from_its_text(cronium, repo):
    path = repo.write(timed("if: github.event.schedule == '0 2 * * *'"))
    cronium("migrate", path, "--rewrite", "--write", status=0)
    path.write_text(path.read_text().replace("# cronium: '0 2", "# cronium: '0 5"))
    assert cronium.json("lint", path, status=0)["findings"] == []
    assert cronium.json("migrate", path, "--reverse", status=1)["files"][0]["status"] == "held"


ATOMS = [
    *(
        f"github.event_name {sign} '{name}'"
        for sign in ("==", "!=")
        for name in ("schedule", "workflow_dispatch", "push")
    ),
    *(
        "github.event_name",
        "github.event.schedule",
        "github.event.schedule == '0 2 * * *'",
        "github.event.ref",
    ),
    *("inputs.dry", "inputs.quiet", "inputs.scope", "github.event.inputs.quiet", "inputs.scope == 'all'"),
    *("vars.a", "'text'", "''", "0", "contains(github.event_name, 'work')"),
]


def random_expression(random, depth):
    if depth == 0 or (depth < 3 and random.random() < 0.3):
        return random.choice(ATOMS)
    form = random.choice(
        ["{} && {}", "{} || {}", "({} || {})", "({} && {})", "!({})", "format('{{0}}', {})", "({}) == ({})"]
    )
    return form.format(random_expression(random, depth - 1), random_expression(random, depth - 1))


def test_githubs_evaluator_sees_no_change_in_random_expressions(cronium, repo, tmp_path):
    random = Random(15)
    steps = []
    for _ in range(60):
        steps.append(f"run: make\n        if: ${{{{ {random_expression(random, 3)} }}}}")
        steps.append(f"run: make\n        env:\n          VALUE: ${{{{ {random_expression(random, 3)} }}}}")
    path = repo.write(text := timed(*steps, crons=["0 2 * * *", "0 3 * * 0"]))
    before = shutil.copytree(repo.path, tmp_path / "before")

    cronium("migrate", path, "--rewrite", "--write", status=0)

    [verdict] = judge([(before, repo.path, PATH, "acme/app")])
    assert verdict["changes"] == []
    assert verdict["evaluated"] > 10_000
    cronium("migrate", path, "--reverse", "--write", status=0)
    assert path.read_text() == text


FOR_ACT = """\
on:
  push:
  schedule:
    - cron: '0 2 * * *'
  workflow_dispatch:
    inputs:
      dry: {type: boolean, default: true}
      tag: {required: true}
jobs:
  work:
    runs-on: ubuntu-latest
    steps:
      - if: github.event_name == 'schedule'
        run: echo saw night
      - if: github.event_name == 'workflow_dispatch'
        run: echo saw button
      - run: echo saw "$WHY" "[$CRON]" "[$TAG]" ${DRY:+dry}
        env:
          WHY: ${{ github.event_name }}
          CRON: ${{ github.event.schedule }}
          TAG: ${{ inputs.tag }}
          DRY: ${{ inputs.dry }}
  callee:
    needs: work
    uses: ./.github/workflows/callee.yml
"""
CALLEE_FOR_ACT = """\
on: workflow_call
jobs:
  upload:
    runs-on: ubuntu-latest
    steps:
      - run: echo saw upload ${{ github.event_name == 'schedule' }}
"""


def run_under_act(folder, event, payload, home):
    """Return what the workflow's steps say that they saw. It names no action, so act fetches none."""
    (home / "event.json").write_text(json.dumps(payload))
    command = [
        *(program("act"), event, "--json", "-W", PATH, "-e", home / "event.json"),
        *("-P", "ubuntu-latest=-self-hosted", "--container-daemon-socket", "-", "--no-cache-server"),
        *("--artifact-server-addr", "127.0.0.1", "--cache-server-addr", "127.0.0.1"),
    ]
    env = {"PATH": "/usr/bin:/bin", "HOME": str(home), "ACT_DISABLE_VERSION_CHECK": "1"}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    events = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    return [event["msg"].strip() for event in events if event.get("raw_output")]


def test_act_runs_a_rewritten_workflow_as_it_ran_the_old_one(cronium, repo, tmp_path):
    repo.write(CALLEE_FOR_ACT, "callee.yml")
    repo.commit(FOR_ACT)
    git(repo.path, "remote", "add", "origin", "https://github.com/acme/app.git")
    old = Repo(shutil.copytree(repo.path, tmp_path / "old"))
    cronium("migrate", repo.path, "--rewrite", "--write", status=0)
    [entry] = read_workflow((repo.path / PATH).read_bytes()).entries

    scheduled = run_under_act(old.path, "schedule", {"schedule": "0 2 * * *"}, tmp_path)
    assert scheduled == ["saw night", "saw schedule [0 2 * * *] []", "saw upload true"]
    timed_payload = {"inputs": {"dry": "true", **entry.options.inputs}}  # GitHub adds the default
    assert run_under_act(repo.path, "workflow_dispatch", timed_payload, tmp_path) == scheduled

    for event, payload in [("workflow_dispatch", {"inputs": {"dry": "true", "tag": "v1"}}), ("push", {})]:
        before = run_under_act(old.path, event, payload, tmp_path)
        assert "saw upload false" in before
        assert run_under_act(repo.path, event, payload, tmp_path) == before


def test_crons_that_differ_only_in_spacing_keep_their_own_texts(there_and_back):
    crons = ("0 8 * * *", "0  8 * * *")

    rewritten = there_and_back(timed(f"if: github.event.schedule == '{crons[1]}'", crons=crons))

    assert [cron for cron in crons if f"cronium_schedule='{cron}'" in str(rewritten)] == list(crons)

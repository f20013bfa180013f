"""How `migrate` edits: what moves, what stays byte for byte, and what it refuses."""

import codecs
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from cronium_lint.workflow.read import read_workflow
from tests.support.migration import planned
from tests.support.repo import JOBS

NATIVE = "on:\n  schedule:\n    - cron: '0 2 * * *'\n  workflow_dispatch:\n" + JOBS
ANNOTATED = "on:\n  # cronium: '0 2 * * *'\n  workflow_dispatch:\n" + JOBS

LAYOUTS = {
    "sole trigger": (
        "on:\n  schedule:\n    - cron: 0 2 * * *\n",
        "on:\n  # cronium: '0 2 * * *'\n  workflow_dispatch:\n",
    ),
    "quoted keys": (
        """'on':\n  "schedule":\n    - 'cron': "0 2 * * *"\n  'workflow_dispatch': {}\n""",
        """'on':\n  # cronium: "0 2 * * *"\n  'workflow_dispatch': {}\n""",
    ),
    "level dashes": (
        "on:\n  schedule:\n  - cron: '0 2 * * *'\n  - cron: '0 9 * * 1'\n  push:\n",
        "on:\n  # cronium: '0 2 * * *'\n  # cronium: '0 9 * * 1'\n  workflow_dispatch:\n  push:\n",
    ),
    "four spaces": (
        "on:\n    push:\n    schedule:\n        -   cron: '0 2 * * *'\n\n",
        "on:\n    push:\n    # cronium: '0 2 * * *'\n    workflow_dispatch:\n\n",
    ),
    "flow list": (
        "on:\n  schedule: [{cron: '0 2 * * *'},\n    {cron: '0 3 * * *'}] # both\n",
        "on:\n  # cronium: '0 2 * * *'\n  # cronium: '0 3 * * *' # both\n  workflow_dispatch:\n",
    ),
    "folded cron": (
        "on:\n  schedule:\n    - cron: >- # why\n        0 2\n        * * *\n  push:\n",
        "on:\n  # cronium: '0 2 * * *' # why\n  workflow_dispatch:\n  push:\n",
    ),
    "zones": (
        "on:\n  schedule:\n    - timezone: Asia/Tokyo # HQ\n      cron: '0 2 * * *'\n"
        "    - cron: '0 2 * * *'\n",
        "on:\n  # HQ\n  # cronium: '0 2 * * *' timezone=Asia/Tokyo\n  # cronium: '0 2 * * *'\n"
        "  workflow_dispatch:\n",
    ),
    "comments": (
        "on:\n  # above\n  schedule: # beside\n    # inside\n    - cron: '0 2 * * *'  # 夜 #1\n\n"
        "    - cron: '0 3 * * *'\n    # - cron: '0 4 * * *'\n\n  # by hand\n  workflow_dispatch:\n",
        "on:\n  # above\n  # beside\n  # inside\n  # cronium: '0 2 * * *'  # 夜 #1\n\n"
        "  # cronium: '0 3 * * *'\n  # - cron: '0 4 * * *'\n\n  # by hand\n  workflow_dispatch:\n",
    ),
    "dispatch first": (
        "on:\n  # by hand\n  workflow_dispatch:\n  # nightly\n  schedule:\n    - cron: '0 2 * * *'\n",
        "on:\n  # nightly\n  # cronium: '0 2 * * *'\n  # by hand\n  workflow_dispatch:\n",
    ),
    "a trigger between": (
        "on:\n  schedule:\n    - cron: '0 2 * * *'\n  push:\n    paths: [a]\n  workflow_dispatch:\n",
        "on:\n  push:\n    paths: [a]\n  # cronium: '0 2 * * *'\n  workflow_dispatch:\n",
    ),
    "after a block scalar": (
        "on:\n  push:\n    tags: |\n      v1\n  schedule:\n        # deep\n    - cron: '0 2 * * *'\n",
        "on:\n  push:\n    tags: |\n      v1\n  # deep\n  # cronium: '0 2 * * *'\n  workflow_dispatch:\n",
    ),
    "anchors elsewhere": (
        "on:\n  push: &paths {paths: [a]}\n  schedule:\n    - cron: '0 2 * * *'\n  pull_request: *paths\n",
        "on:\n  push: &paths {paths: [a]}\n  # cronium: '0 2 * * *'\n  workflow_dispatch:\n"
        "  pull_request: *paths\n",
    ),
    "an alias for the cron": (
        "env: {AT: &at '0 2 * * *'}\non:\n  schedule:\n    - cron: *at\n",
        "env: {AT: &at '0 2 * * *'}\non:\n  # cronium: '0 2 * * *'\n  workflow_dispatch:\n",
    ),
    "a mapping as a key": (
        "on:\n  schedule:\n    - cron: '0 2 * * *'\nenv:\n  NAME: {{ name }}\n",
        "on:\n  # cronium: '0 2 * * *'\n  workflow_dispatch:\nenv:\n  NAME: {{ name }}\n",
    ),
    "annotated already": (
        "on:\n  schedule:\n    - cron: '0 2 * * *'\n"
        "  # cronium: '0 2 * * *' idempotent\n  workflow_dispatch:\n",
        "on:\n  # cronium: '0 2 * * *' idempotent\n  workflow_dispatch:\n",
    ),
    "a shared zone": (
        "on:\n  schedule:\n    - cron: '0 2 * * *'\n  # cronium: timezone=Asia/Tokyo\n  workflow_dispatch:\n",
        "on:\n  # cronium: '0 2 * * *' timezone=UTC\n"
        "  # cronium: timezone=Asia/Tokyo\n  workflow_dispatch:\n",
    ),
}
REFUSALS = {
    "flow": ("on: {schedule: [{cron: '0 2 * * *'}], push: {}}\n", "layout"),
    "flow on several lines": ("on: {\n  schedule: [{cron: '0 2 * * *'}],\n  push: {}\n  }\n", "layout"),
    "explicit key": ("on:\n  ? schedule\n  : - cron: '0 2 * * *'\n", "layout"),
    "anchor in use": ("on:\n  schedule:\n    - cron: &at '0 2 * * *'\nenv: {AT: *at}\n", "layout"),
    "anchor redefined": (
        "name: &a x\non:\n  schedule:\n    - cron: &a '0 2 * * *'\nenv: {A: *a}\n",
        "layout",
    ),
    "shared on": ("on: &on\n  schedule:\n    - cron: '0 2 * * *'\nenv: *on\n", "layout"),
    "comment turns annotation": (
        "on:\n  schedule: # cronium: one fine day\n    - cron: '0 2 * * *'\n",
        "layout",
    ),
    "placeholder": ("on:\n  schedule:\n    - cron: $cron-daily\n", "invalid-schedule"),
    "ambiguous cron": ("on:\n  schedule:\n    - cron: '0 0 */2 * 1'\n", "invalid-schedule"),
    "zone": ("on:\n  schedule:\n    - {cron: '0 2 * * *', timezone: Tokio}\n", "invalid-schedule"),
    "unknown key": ("on:\n  schedule:\n    - {cron: '0 2 * * *', branch: dev}\n", "invalid-schedule"),
    "no list": ("on:\n  schedule:\n    cron: '0 2 * * *'\n", "invalid-schedule"),
    "no cron": ("on:\n  schedule:\n    - '0 2 * * *'\n", "invalid-schedule"),
    "too many": ("on:\n  schedule:\n" + "    - cron: '0 2 * * *'\n" * 101, "limit-exceeded"),
    "bare star": ("on:\n  schedule:\n    - cron: */5 * * * *\n", "yaml-syntax"),
    "bad annotation": (
        "on:\n  schedule:\n    - cron: '0 2 * * *'\n"
        "  # cronium: '0 3 * * *' input.x=1\n  workflow_dispatch:\n",
        "invalid-input",
    ),
}
SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "utf-16": lambda text: codecs.BOM_UTF16_BE + text.replace("\n", "\r\n").encode("utf-16-be"),
}


@pytest.mark.parametrize(("before", "after"), LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(cronium, repo, before, after):
    path = repo.write(before + JOBS)
    cronium("migrate", path, "--write", status=0)
    assert path.read_text() == after + JOBS
    assert "Nothing to migrate" in cronium("migrate", path, "--write", status=0).stdout
    assert path.read_text() == after + JOBS


@pytest.mark.parametrize(("text", "rule"), REFUSALS.values(), ids=REFUSALS)
def test_what_cannot_be_rewritten_is_left_alone_even_by_force(cronium, repo, text, rule):
    path = repo.write(text + JOBS)
    [file] = cronium.json("migrate", path, "--write", "--force", status=1)["files"]
    assert (file["status"], file["written"], file["diff"]) == ("refused", False, None)
    assert [reason["rule"] for reason in file["reasons"]] == [rule]
    assert path.read_text() == text + JOBS


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_the_encoding_and_line_ends_survive_both_ways(cronium, repo, save):
    path = repo.write(save("# 🌙\n" + NATIVE))
    cronium("migrate", path, "--write", status=0)
    assert path.read_bytes() == save("# 🌙\n" + ANNOTATED)
    cronium("migrate", path, "--write", "--reverse", status=0)
    assert path.read_bytes() == save("# 🌙\n" + NATIVE)


def test_a_legacy_encoding_is_refused(cronium, repo):
    path = repo.write(content := ("# 毎日のバッチ\n" + NATIVE).encode("cp932"))
    assert "the file is not UTF-8" in cronium("migrate", path, "--write", status=1).stdout
    assert path.read_bytes() == content


@pytest.mark.parametrize("save", [str.encode, SAVED_AS["crlf"], SAVED_AS["bom"]])
def test_the_output_is_a_patch_and_nothing_is_written(cronium, repo, monkeypatch, save):
    ending = "on:\n  schedule:\n    - cron: '0 2 * * *'"
    paths = repo.write(save(NATIVE)), repo.write(save(JOBS + ending), "last.yml")
    monkeypatch.chdir(repo.path)
    patch = "".join(file["diff"] for file in cronium.json("migrate", status=0)["files"])
    assert patch.replace("\r\n", "\n") in cronium("migrate", status=0).stdout
    assert paths[0].read_bytes() == save(NATIVE)
    subprocess.run(["git", "apply"], input=patch.encode(), check=True)
    assert paths[0].read_bytes() == save(ANNOTATED)
    assert paths[1].read_bytes() == save(JOBS + "on:\n  # cronium: '0 2 * * *'\n  workflow_dispatch:")


def test_it_says_what_comes_next(cronium, repo):
    repo.write("on:\n  schedule:\n    - cron: '0 2 * * *'\n" + JOBS, "plain.yml")
    repo.write(NATIVE, "button.yml")
    output = cronium("migrate", repo.path, "--write", status=0).stdout
    assert "check that one serves this repository" in output
    assert "sync" not in output  # a dispatcher that scans needs none
    [button] = [line for line in output.splitlines() if "Run button" in line]
    assert "plain.yml" in button


def test_one_bad_file_stops_no_other(cronium, repo):
    repo.write("on:\n  schedule: [\n", "a.yml")
    repo.write("not: [yaml\n", "unscheduled.yml")
    repo.write("on: push\njobs:\n  schedule: {}\n", "job.yml")
    good = repo.write(NATIVE, "b.yml")
    files = cronium.json("migrate", repo.path, "--write", status=1)["files"]
    assert [(file["path"][-5:], file["status"]) for file in files] == [
        ("a.yml", "refused"),
        ("b.yml", "migrated"),
    ]
    assert good.read_text() == ANNOTATED


def test_a_name_cannot_drive_the_terminal(cronium, repo):
    repo.write(NATIVE, "a\x1b]0;x\x07\n.yml")
    repo.write('on:\n  schedule:\n    - cron: "\\e]0;x\\a"\n', "b\x07.yml")
    assert not set("\x1b\x07") & set(cronium("migrate", repo.path, status=1).stdout)


def test_a_missing_path_is_an_error(cronium):
    assert "does not exist" in cronium("migrate", "nowhere", status=2).stderr


@st.composite
def shuffled_triggers(draw):
    step = " " * draw(st.integers(1, 4))
    dash = step * draw(st.integers(1, 2))
    crons = draw(
        st.lists(st.sampled_from(["0 2 * * *", "5 4 * * MON", "15 */6 1 * *"]), min_size=1, unique=True)
    )
    schedule = [f"{step}schedule:", *(f"{dash}- cron: '{cron}'" for cron in crons)]
    others = [
        [f"{step}push:", f"{step * 2}branches:", f"{step * 2}- main"],
        [f"{step}issues: {{}}"],
        [f"{step}workflow_dispatch:"],
    ]
    blocks = draw(st.permutations([schedule, *draw(st.lists(st.sampled_from(others), unique_by=str))]))
    lines = ["on:"]
    for number, line in enumerate(line for block in blocks for line in block):
        lines += draw(
            st.sampled_from([[], [""], [f"# a{number}"], [f"{step}# b{number}"], [f"{step * 3}# c{number}"]])
        )
        lines.append(line + draw(st.sampled_from(["", f" # d{number}"])))
    block = "\n".join(lines)
    return draw(st.sampled_from([block + "\n" + JOBS, JOBS + block])), crons


def comments(text):
    return sorted(
        line.rpartition("# ")[2] for line in text.splitlines() if line[-1:].isdigit() and "# " in line
    )


@given(shuffled_triggers())
def test_any_arrangement_keeps_its_data_and_comments_both_ways(case):
    text, crons = case
    load = YAML(typ="safe", pure=True).load
    expected = load(text)
    expected["on"].setdefault("workflow_dispatch", None)

    there = planned(text.encode())
    back = planned(there, reverse=True)

    assert [entry.schedule.text for entry in read_workflow(there).entries] == crons
    assert load(back) == expected
    del expected["on"]["schedule"]
    assert load(there) == expected
    assert comments(text) == comments(there.decode()) == comments(back.decode())


def test_options_that_wait_for_a_migration_say_so(cronium, tmp_path):
    path = tmp_path / "waiting.yml"
    path.write_text(
        "on:\n  schedule:\n    - cron: '0 2 * * *'\n  # cronium: idempotent\n  workflow_dispatch:\n"
    )

    [finding] = cronium.json("lint", path, status=1)["findings"]
    assert "cronium migrate --write" in finding["help"]
    assert "never runs" not in finding["message"]

    cronium("migrate", path, "--write", status=0)
    assert cronium.json("lint", path, status=0)["findings"] == []

import re
import sys

import pytest

from tests.support.peers import corpus
from tests.support.repo import JOBS

NOTE = "# cronium: '0 2 * * *'"
FOUND = [("0 2 * * *", "UTC")]
LAYOUTS = {
    "first child": "on:\n  @\n  workflow_dispatch:\n",
    "after an empty key": "on:\n  push:\n  @\n  workflow_dispatch:\n",
    "after a flow list": "on:\n  push:\n    branches: [main]\n  @\n  workflow_dispatch:\n",
    "after a flow mapping": "on:\n  push: {}\n  @\n  workflow_dispatch:\n",
    "after an alias": "on:\n  push: &a {tags: [v]}\n  pull_request: *a\n  @\n  workflow_dispatch:\n",
    "after a block list": "on:\n  push:\n    branches:\n      - main\n  @\n  workflow_dispatch:\n",
    "after a trailing comment": "on:\n  watch:\n    types:\n    - started # x\n  @\n  workflow_dispatch:\n",
    "after a cron": "on:\n  schedule:\n    - cron: '0 5 * * 1' # x\n  @\n  workflow_dispatch:\n",
    "after a blank line": "on: # text\n\n  @\n  workflow_dispatch:\n",
    "after a block scalar": (
        "on:\n  workflow_call:\n    inputs:\n      a:\n        description: |\n          text\n"
        "  @\n  workflow_dispatch:\n"
    ),
    "in a flow mapping": "on: {\n  push: {},\n  @\n  workflow_dispatch: {}\n  }\n",
    "in a flow mapping without a value": "on: {\n  @\n  workflow_dispatch:}\n",
    "among comments": "on:\n  # before\n  @\n\n  # after\n\n  workflow_dispatch: # x\n",
    "at the margin": "on:\n@\n    workflow_dispatch:\n",
    "deeply indented": "on:\n  push:\n          @\n  workflow_dispatch:\n",
    "quoted keys": "'on':\n  @\n  \"workflow_dispatch\": null\n",
    "with a directive": "%YAML 1.1\n---\non:\n  @\n  workflow_dispatch:\n",
    "with an anchor on the key": "on:\n  @\n  &key workflow_dispatch:\n",
    "with a tab after a colon": "name:\tx\non:\n  @\n  workflow_dispatch:\n",
}


@pytest.fixture(params=["fast parser", "pure parser"])
def parser(request, monkeypatch):
    if request.param == "pure parser":
        monkeypatch.setitem(sys.modules, "ruamel.yaml.cyaml", None)
    return request.param


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_annotation_is_found_in_every_layout(lint, parser, layout):
    if (parser, layout) == ("pure parser", "with a tab after a colon"):
        assert "not tabs" in lint.only(LAYOUTS[layout].replace("@", NOTE))["help"]
    else:
        assert lint.schedules(LAYOUTS[layout].replace("@", NOTE) + JOBS) == FOUND


@pytest.mark.parametrize(
    "content",
    [
        "on:\n  workflow_dispatch:\nrun: |\n  @\n  echo\n",
        "on:\n  workflow_dispatch:\nrun: >-\n  echo @\n",
        'on:\n  workflow_dispatch:\nname: "a\n  @\n  b"\n',
        "on:\n  push:\n    note: |\n      @\n  workflow_dispatch:\n",
    ],
)
def test_text_in_a_scalar_is_never_an_annotation(lint, parser, content):
    assert lint(content.replace("@", NOTE)) == []
    assert lint.schedules(content.replace("@", NOTE)) == []


@pytest.mark.parametrize(
    "content",
    [
        "@\non:\n  push:\n  workflow_dispatch:\n",
        "on:\n  @\n  push:\n  workflow_dispatch:\n",
        "on:\n  push:\n  workflow_dispatch:\n    @\n",
        "on:\n  push:\n  workflow_dispatch:\n@",
        "on:\n  push:\n  workflow_dispatch: @\n",
        "on:\n  push:  @\n  workflow_dispatch:\n",
    ],
)
def test_a_misplaced_annotation_is_an_error_that_fix_moves(lint, parser, content):
    assert lint.rules(content.replace("@", NOTE), status=1) == ["misplaced-annotation"]
    assert lint.apply_fixes(content.replace("@", NOTE)) == f"on:\n  push:\n  {NOTE}\n  workflow_dispatch:\n"


@pytest.mark.parametrize("scalar", ["| @\n  text\n", "&anchor\n  @\n  text\n", "'a # b' @\n"])
def test_a_comment_beside_a_scalar_is_still_a_comment(lint, parser, scalar):
    content = "on:\n  workflow_dispatch:\nname: " + scalar.replace("@", NOTE)
    assert lint.rules(content) == ["misplaced-annotation"]


def test_fix_keeps_the_order_of_the_annotations_that_it_moves(lint):
    first, second = "# cronium: '0 2 * * *'\n", "# cronium: '0 9 * * *'\n"
    assert lint.apply_fixes(f"{first}on:\n  workflow_dispatch:\n{second}") == (
        f"on:\n  {first}  {second}  workflow_dispatch:\n"
    )


@pytest.mark.parametrize("triggers", ["workflow_dispatch", "[push, workflow_dispatch]"])
def test_a_trigger_that_is_not_a_key_has_no_place_for_an_annotation(lint, triggers):
    finding = lint.only(f"{NOTE}\non: {triggers}\n")
    assert (finding["rule"], finding["fixable"]) == ("misplaced-annotation", False)


def test_without_the_trigger_that_is_the_only_finding(lint):
    content = "on:\n  # cronium: 0 2 * * *\n  # cronium: '0 99 * * *' nonsense\n  push:\n"
    assert lint.rules(content) == ["missing-dispatch-trigger"]


def test_public_workflows_lint_clean_and_an_added_annotation_is_found(cronium, tmp_path):
    paths = sorted(corpus("workflows").rglob("*.y*ml"))
    assert cronium.json("lint", "--strict", *paths, status=0)["findings"] == []
    key = re.compile(r"(?m)^( +)workflow_dispatch:")
    dispatchable = [text for path in paths if key.search(text := path.read_text(encoding="utf-8"))]
    assert len(dispatchable) > 20
    for text in dispatchable:
        annotated = key.sub(rf"\1{NOTE}\n\g<0>", text, count=1)
        (tmp_path / "one.yml").write_text(annotated, encoding="utf-8")
        line = annotated[: annotated.index(NOTE)].count("\n") + 1
        result = cronium("next", "one.yml", "--count", 1, "--format", "json")
        if "the choice 'choice' has no options" in result.stderr:  # one of SchemaStore's invalid workflows
            assert "options:" not in text
        elif result.status:  # it has a required input, which shows just as well that the annotation was read
            assert re.match(rf"error\[invalid-input\].*\n *--> one.yml:{line}:", result.stderr), text
        else:
            assert [run["line"] for run in result.json["runs"]] == [line], text

"""What stands under `workflow_dispatch`, as cronium and as GitHub's own parser read it."""

import pytest

from cronium_lint.workflow.read import read_workflow
from cronium_lint.workflow.triggers import declared_inputs
from tests.support.peers import run_with_github_packages
from tests.support.repo import JOBS, workflow


def declaring(declaration):
    return f"on:\n  # cronium: '0 2 * * *'\n  workflow_dispatch: {declaration}\n{JOBS}"


def with_input(definition):
    return declaring(f"{{inputs: {{a: {definition}}}}}")


def with_inputs(count):
    definitions = ", ".join(f"a{number}: {{}}" for number in range(count))
    return declaring(f"{{inputs: {{{definitions}}}}}")


def read_by_github(contents):
    """Return what GitHub's parser makes of each workflow: its errors and its inputs."""
    return run_with_github_packages("github_parser.mjs", contents)


# Each with words from its message or help.
REFUSED = [
    (with_input("{type: integer}"), "'number'"),
    (with_input("{type: Boolean}"), "did you mean 'boolean'?"),
    (with_input("{type: }"), "not a type"),
    (with_input("{required: yes}"), "true or false"),
    (with_input("{required: 'true'}"), "without quotes"),
    (with_input("{required: }"), "true or false"),
    (with_input("{<<: {type: string}}"), "merge"),
    (with_input("{type: choice}"), "no options"),
    (with_input("{type: choice, options: []}"), "no options"),
    (with_input("{type: choice, options: a}"), "not a list"),
    (with_input("{type: choice, options: [[a]]}"), "not a single value"),
    (with_input("{options: [a]}"), "type: choice"),
    (with_input("{descripton: a}"), "did you mean 'description'?"),
    (with_input("{description: {a: b}}"), "not a single value"),
    (with_input("{default: [a]}"), "not a single value"),
    (with_input("{default: '${{ github.sha }}'}"), "expression"),
    (with_input("{description: 'as in ${{ 1 }}'}"), "expression"),
    (with_input("{type: choice, options: ['${{ vars.A }}']}"), "expression"),
    (with_input("text"), "not a mapping"),
    (with_input(""), "not a mapping"),
    (declaring("{inputs: {day: {}, Day: {}}}"), "letter case"),
    (declaring("{inputs: {'': {}}}"), "no name"),
    (declaring("{inputs: {'${{ vars.A }}': {}}}"), "expression"),
    (declaring("{inputs: {<<: {a: {}}}}"), "merge"),
    (declaring("{inputs: [a]}"), "not a mapping"),
    (declaring("{inputs: }"), "not a mapping"),
    (declaring("{branches: [main]}"), "ref="),
    (declaring("{Inputs: {}}"), "did you mean 'inputs'?"),
    (declaring("true"), "not a mapping"),
    (declaring("[]"), "not a mapping"),
]
ACCEPTED = [
    declaring(""),
    declaring("~"),
    declaring("{}"),
    declaring("{inputs: {}}"),
    declaring("{inputs: {a: &same {type: environment}, b: *same, 'c d': {}, <<: {type: number}}}"),
    with_input("{required: False, description: 5, default: }"),
    with_input("{required: !!bool 'true', default: x, description: }"),
    with_input("{type: 'number', default: 1.50}"),
    with_input("{type: boolean, default: TRUE}"),
    with_input("{type: choice, options: ['', a, a], default: b}"),
    with_input("{description: \"${{ '${{ it''s }}' }}\", default: '${ x }'}"),
    with_inputs(25),
]
PLAIN_SCALARS = """
3.10 3.0 3. .5 01 010 0o17 0x1F 0X1F +1 -0 -0.0 1e3 1E+21 1e20 1.5e-7 0.000001 1e999 12345678901234567890123
9007199254740993 1_000 0b1 1.2.3 1:30 2027-03-01 .inf -.INF .NaN True FALSE tRUE yes off ~ null Null ３
"""
SCALARS = [
    *PLAIN_SCALARS.split(),
    *("'3.10'", '"True"', "!!str 3.10", "&x !!str 01", "!!int '01'", "! 1.0", "${{ 'a''b' }}"),
    *("9" * 5000, "0x" + "f" * 300),
]


@pytest.mark.parametrize(("content", "words"), REFUSED, ids=range(len(REFUSED)))
def test_a_declaration_that_github_refuses_is_an_error(lint, content, words):
    finding = lint.only(content, status=1)
    assert (finding["rule"], finding["line"]) == ("invalid-dispatch-trigger", 3)
    assert words in f"{finding['message']} {finding['help']}"
    assert lint(content.replace("# cronium:", "#")) == []


def test_githubs_parser_refuses_and_accepts_the_same():
    contents = [content for content, _ in REFUSED] + ACCEPTED
    for content, reading in zip(contents, read_by_github(contents), strict=True):
        assert bool(reading["errors"]) == (content not in ACCEPTED), content
        assert bool(read_workflow(content.encode()).errors) == (content not in ACCEPTED), content


def test_choices_and_defaults_are_typed_as_by_githubs_parser():
    options = "".join(f"\n        - {scalar}" for scalar in SCALARS)
    content = declaring(f"\n    inputs:\n      a:\n        type: choice\n        options:{options}")
    (reading,) = read_by_github([content])
    choices = declared_inputs(read_workflow(content.encode()).root)["a"].choices
    assert list(choices) == reading["inputs"]["a"]["options"]

    root = read_workflow(with_input("{default: 3.10}").encode()).root
    assert declared_inputs(root)["a"].default == "3.1"


@pytest.mark.parametrize(
    "definition", ["{type: boolean, default: 'false'}", "{default: false}", "{default: 5}"]
)
def test_a_default_of_another_type_is_no_error(lint, definition):
    """The published parser objects to these in editors, but such workflows do run."""
    assert lint(with_input(definition)) == []


def test_more_than_25_inputs_are_an_error_and_sync_sees_it(lint, cronium, repo):
    assert "26" in lint.only(with_inputs(26), status=1)["message"]
    assert "[invalid-dispatch-trigger]" in cronium("sync", repo.path, "--repo", "acme/app", status=1).stderr


def test_an_unquoted_choice_is_a_number_and_quotes_are_the_cure(lint):
    def choosing(value, options):
        return workflow(f"'0 2 * * *' input.v={value}", inputs=f"{{v: {{type: choice, options: {options}}}}}")

    finding = lint.only(choosing("3.10", "[3.10, 3.11]"), status=1)
    assert "reads the unquoted option '3.10' as '3.1'" in finding["message"]
    assert "quote the options" in finding["help"]
    assert lint(choosing("3.1", "[3.10, 3.11]")) == []
    assert lint(choosing("3.10", "['3.10', '3.11']")) == []


@pytest.mark.parametrize(("size", "rules"), [(512_000, []), (512_001, ["oversized-workflow"])])
def test_a_workflow_over_512_000_bytes_gets_a_warning(lint, size, rules):
    content = (workflow("'0 2 * * *'") + "# 夜").encode().ljust(size, b"x")
    assert lint.rules(content, status=0) == rules

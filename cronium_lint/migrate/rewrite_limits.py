"""What rules `--rewrite` out for a workflow, and what makes it a risk that someone has to accept."""

from collections.abc import Iterator, Sequence

from cronium_lint.base.text import quoted
from cronium_lint.migrate.behaviour import STAY, TriggerChange
from cronium_lint.migrate.cautions import generated_file
from cronium_lint.migrate.rewriting import Rewriting
from cronium_lint.model.entry import Entry
from cronium_lint.workflow.events.evaluation import CRON_PATH, override_key
from cronium_lint.workflow.events.expressions import Expression
from cronium_lint.workflow.events.syntax import LONGEST_EXPRESSION, paths_returned
from cronium_lint.workflow.inputs import MOST_INPUTS
from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.repository import Document
from cronium_lint.workflow.source import Span
from cronium_lint.workflow.triggers import TIMED_INPUT, declared_inputs

_GRANTING_KEYS = {"environment": "an environment", "secrets": "a secret", "permissions": "permissions"}
_FORGEABLE = f"and anyone who can press Run could fill in {TIMED_INPUT}"


def not_rewritable(span: Span, cause: str, help: str = STAY) -> Problem:
    return Problem("not-rewritable", span, f"--rewrite can't be used, since {cause}", help)


def obstacles(
    workflow: Document, entries: Sequence[Entry], rewriting: Rewriting, span: Span
) -> Iterator[Problem]:
    """Yield what keeps a workflow from being rewritten. `span` is that of its schedule."""
    declared = declared_inputs(workflow.root)
    timed = declared.get(TIMED_INPUT)
    if timed and (timed.type != "string" or timed.default or timed.required):
        cause = f"the input {quoted(TIMED_INPUT)} is not an optional string without a default"
        yield not_rewritable(timed.span, cause, "give that input another name")
    if not timed and len(declared) >= MOST_INPUTS:
        yield not_rewritable(span, f"it needs one more input, and GitHub allows {MOST_INPUTS}")
    if any(entry.options.ref for entry in entries):
        yield not_rewritable(span, "ref= runs the workflow of another branch or tag, which it can't edit")

    generated = [document for document in rewriting.documents if any(generated_file(document))]
    for expression in rewriting.edits:
        place = expression.place
        if expression.scalar.document in generated and expression.scalar.via:
            yield not_rewritable(place().span_in_workflow, f"{place().subject} is in a generated file")
        if len(rewriting.new_text(expression)) > LONGEST_EXPRESSION:
            yield not_rewritable(place().span_in_workflow, f"{place().subject} would be too long for GitHub")


def risks(change: TriggerChange, rewriting: Rewriting) -> Iterator[Problem]:
    """Yield the rewritten expressions that someone could abuse by hand, and the reads that stay inexact."""
    reach = change.comparison.reach
    commands = {command.scalar.node for command in reach.commands}
    granting_variables = _granting_variables(reach.expressions)
    for expression in reach.expressions:
        if "inputs" in expression.paths and expression.scalar.document is change.workflow:
            cause = "this reads all the inputs at once"
            yield not_rewritable(expression.place().span, cause, "name the inputs that it needs")
        if expression not in rewriting.edits:
            continue

        place = expression.place
        granted = _what_it_grants(expression, granting_variables)
        if granted:
            message = f"{place().subject} decides on {granted}, {_FORGEABLE}"
            help = f"{STAY}; or, if they may all have that, use --rewrite with --force"
            yield Problem("forgeable", place().span_in_workflow, message, help)
        if expression.scalar.node in commands and CRON_PATH in _returned_by(expression):
            message = f"{place().subject} puts the cron's text into a script, {_FORGEABLE}"
            help = "hand it to the script in a variable under env:, and migrate again"
            yield Problem("forgeable", place().span_in_workflow, message, help)


def _what_it_grants(expression: Expression, granting_variables: dict[str, str]) -> str | None:
    """Return the words for the privilege that an expression picks, if it picks one."""
    scalar = expression.scalar
    is_job_condition = scalar.keys[0] == "jobs" and scalar.keys[2:] == ("if",)
    if is_job_condition and scalar.owner.get("environment"):
        return _GRANTING_KEYS["environment"]
    if expression.is_condition:
        return None
    is_matrix = "matrix" in scalar.keys[2:4]
    if is_matrix or scalar.keys[-2:-1] in (("env",), ("outputs",), ("with",)):
        granted = granting_variables.get(scalar.keys[-1].lower())
        if granted:
            return granted
    return _what_it_names(expression)


def _what_it_names(expression: Expression) -> str | None:
    keys = expression.scalar.keys
    if keys[0] == "jobs" and keys[2:3] and keys[2] in _GRANTING_KEYS and keys[-1] != "url":
        return _GRANTING_KEYS[keys[2]]
    if any(path.partition(".")[0] == "secrets" for path in _returned_by(expression)):
        return _GRANTING_KEYS["secrets"]
    return None


def _granting_variables(expressions: Sequence[Expression]) -> dict[str, str]:
    """Return the privilege that each variable, output or argument helps to pick, by its name."""
    variables = {}
    for expression in expressions:
        granted = None if expression.is_condition else _what_it_names(expression)
        if granted is None:
            continue
        for path in expression.paths:
            context, _, name = override_key(path).partition(".")
            if context in ("env", "outputs", "inputs", "matrix"):
                variables[name] = granted
    return variables


def _returned_by(expression: Expression) -> set[str]:
    term = expression.term
    if term is None:
        return set()
    return paths_returned(term)

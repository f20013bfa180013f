"""What rules `--rewrite` out for a workflow, and what makes it a risk that someone has to accept."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence

from cronium_lint.base.text import quoted
from cronium_lint.migrate.behaviour import TriggerChange
from cronium_lint.migrate.cautions import generated_file
from cronium_lint.migrate.rewriting import Rewriting
from cronium_lint.model.entry import Entry
from cronium_lint.workflow.events.evaluation import CRON_PATH, override_key
from cronium_lint.workflow.events.expressions import Expression
from cronium_lint.workflow.events.known_actions import STAY
from cronium_lint.workflow.events.reach import Reach
from cronium_lint.workflow.events.syntax import LONGEST_EXPRESSION, paths_returned
from cronium_lint.workflow.inputs import MOST_INPUTS
from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.repository import Document
from cronium_lint.workflow.source import Span
from cronium_lint.workflow.tree import Node
from cronium_lint.workflow.triggers import TIMED_INPUT, declared_inputs

_GRANTING_KEYS = {"environment": "an environment", "secrets": "a secret", "permissions": "permissions"}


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
        fault = None
        if expression.scalar.document in generated and expression.scalar.via:
            fault = "is in a generated file"
        elif len(rewriting.new_text(expression)) > LONGEST_EXPRESSION:
            fault = "would be too long for GitHub"
        if fault:
            place = expression.place()
            yield not_rewritable(place.span_in_workflow, f"{place.subject} {fault}")


def risks(change: TriggerChange, rewriting: Rewriting) -> Iterator[Problem]:
    """Yield the rewritten expressions that someone could abuse by hand, and the reads that stay inexact."""
    reach = change.comparison.reach
    granting_variables = _granting_variables(reach.expressions)
    for expression in reach.expressions:
        if "inputs" in expression.paths and expression.scalar.document is change.workflow:
            cause = "this reads all the inputs at once"
            yield not_rewritable(expression.place().span, cause, "name the inputs that it needs")
        if expression not in rewriting.edits:
            continue
        granted = _what_it_grants(expression, granting_variables, reach)
        if granted:
            help = f"{STAY}; or, if they may all have that, use --rewrite with --force"
            yield _forgeable(expression, f"decides on {granted}", help)
    for expression in _pasting_the_cron(reach):
        help = "have the script read it from a variable under env:, and migrate again"
        yield _forgeable(expression, "pastes the cron's text into a script", help)


def undeclared_inputs(rewriting: Rewriting) -> Iterator[Problem]:
    """Yield a note for each edited reusable workflow in which actionlint won't know the timed input."""
    for document in rewriting.documents:
        declared = declared_inputs(document.root)
        first_edited = next(one for one in rewriting.edits if one.scalar.document is document)
        place = first_edited.place()
        if place.via and declared and TIMED_INPUT not in declared:
            message = f"{place.subject} now reads {TIMED_INPUT}, which is not among that file's own inputs"
            help = "GitHub gives it the caller's; if you use actionlint, have that ignore the name"
            yield Problem("undeclared-input", place.via, message, help)


def _forgeable(expression: Expression, predicate: str, help: str) -> Problem:
    place = expression.place()
    message = f"{place.subject} {predicate}, and anyone who can press Run could fill in {TIMED_INPUT}"
    return Problem("forgeable", place.span_in_workflow, message, help)


def _pasting_the_cron(reach: Reach) -> Iterator[Expression]:
    """Yield the expressions that make the cron's text part of a script, also by way of variables."""
    scripts = {command.scalar.node for command in reach.commands}
    readers = defaultdict(list)  # by the variable whose value they return
    pending = deque[Expression]()
    for expression in reach.expressions:
        returned = _returned_by(expression)
        if CRON_PATH in returned:
            pending.append(expression)
        for variable in _variables_among(returned):
            readers[variable].append(expression)

    while pending:
        expression = pending.popleft()
        if expression.scalar.node in scripts:
            yield expression
        else:
            pending.extend(readers.pop(expression.scalar.keys[-1].lower(), []))


def _what_it_grants(expression: Expression, granting_variables: dict[str, str], reach: Reach) -> str | None:
    """Return the words for the privilege that an expression picks, if it picks one."""
    scalar = expression.scalar
    if scalar.keys_in_job == ("if",) and _leads_to_environment(scalar.document, scalar.keys[1], reach):
        return _GRANTING_KEYS["environment"]
    if expression.is_condition:
        return None
    is_matrix = scalar.keys_in_job[:2] == ("strategy", "matrix")
    sets_variable = len(scalar.keys) >= 2 and scalar.keys[-2] in ("env", "outputs", "with")
    if is_matrix or sets_variable:
        granted = granting_variables.get(scalar.keys[-1].lower())
        if granted:
            return granted
    return _what_it_names(expression)


def _leads_to_environment(workflow: Document, job_name: str, reach: Reach) -> bool:
    """Return whether a job has an environment, or one that it calls or that waits for it has."""
    callees = {call.uses.owner: call.callee for call in reach.calls}
    seen = set()
    pending = [(workflow, job_name)]
    while pending:
        document, name = pending.pop()
        if (document, name) in seen:
            continue
        seen.add((document, name))
        jobs = _jobs_of(document)
        if jobs[name].get("environment"):
            return True
        pending += [(document, other) for other, job in jobs.items() if name in _needs_of(job)]
        callee = callees.get(jobs[name])
        if callee:
            pending += [(callee, other) for other in _jobs_of(callee)]
    return False


def _jobs_of(workflow: Document) -> dict[str, Node]:
    jobs = workflow.root.get("jobs")
    if jobs is None or not jobs.pairs:
        return {}
    return {name: job for name, (_, job) in jobs.pairs.items()}


def _needs_of(job: Node) -> list[str | None]:
    needs = job.get("needs")
    if needs is None:
        return []
    return [item.value for item in needs.items or [needs]]


def _what_it_names(expression: Expression) -> str | None:
    """Return the words for the privilege that an expression picks directly, and not through a variable."""
    keys = expression.scalar.keys_in_job
    if keys and keys[0] in _GRANTING_KEYS and keys != ("environment", "url"):
        return _GRANTING_KEYS[keys[0]]
    if any(path.partition(".")[0] == "secrets" for path in _returned_by(expression)):
        return _GRANTING_KEYS["secrets"]
    return None


def _granting_variables(expressions: Sequence[Expression]) -> dict[str, str]:
    """Return the privilege that each variable, output or argument helps to pick, by its name."""
    variables = {}
    for expression in expressions:
        if expression.is_condition:
            continue
        granted = _what_it_names(expression)
        if granted:
            variables.update(dict.fromkeys(_variables_among(expression.paths), granted))
    return variables


def _variables_among(paths: Iterable[str]) -> Iterator[str]:
    for path in paths:
        context, _, name = override_key(path).partition(".")
        if context in ("env", "outputs", "inputs", "matrix"):
            yield name


def _returned_by(expression: Expression) -> set[str]:
    term = expression.term
    if term is None:
        return set()
    return paths_returned(term)

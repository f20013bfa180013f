"""Plans one workflow's migration: its new content, and every reason to hold it back.

The new content is read again and compared with the old, so that a bad edit is refused and never written.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from cronium_lint.migrate import cautions, rewrite_limits, timed_input
from cronium_lint.migrate.behaviour import TriggerChange, behaviour_changes
from cronium_lint.migrate.layout import Layout, layout_of
from cronium_lint.migrate.notes import FALSE_RULE, NAME_RULE, notes_on
from cronium_lint.migrate.proof import parse_edited, unsafe_edit
from cronium_lint.migrate.rewriting import Rewriting, rewrite, undo
from cronium_lint.migrate.to_annotations import cron_texts, to_annotations
from cronium_lint.migrate.to_native import as_native, cron_text, lost_features, to_native
from cronium_lint.model.entry import Entry, distinct_inputs
from cronium_lint.workflow.migration import Companion, Migration
from cronium_lint.workflow.problem import Problem, Unreadable
from cronium_lint.workflow.read import Workflow, parse_source, read_workflow
from cronium_lint.workflow.repository import Document, Repository
from cronium_lint.workflow.source import Edit, Span, span_before
from cronium_lint.workflow.tree import Node
from cronium_lint.workflow.triggers import TIMED_INPUT, dispatch_key, native_schedules, schedule_key

_SCHEDULE_KEY = re.compile(r"""(?<![\w-])schedule["']?\s*[:：]""")
_NOTES_THAT_REWRITE_ENDS = (NAME_RULE, FALSE_RULE)
_REWRITE_HELP = "add --rewrite, which keeps this as it is in timed runs"


@dataclass(frozen=True)
class _Subject:
    """A workflow that has schedules to move."""

    workflow: Workflow
    document: Document
    layout: Layout
    repository: Repository
    span: Span  # of its schedules
    with_notes: bool


def plan(
    path: str,
    repository: Repository,
    *,
    reverse: bool = False,
    rewrite: bool = False,
    with_notes: bool = True,
) -> Migration | None:
    """Return the migration of the workflow at `path`, or None if it has nothing to move.

    Finding the notes reads further files, so a caller that won't show them can turn `with_notes` off.
    """
    content = repository.content(path) or b""
    workflow = read_workflow(content)
    source = workflow.source
    if reverse:
        errors = _blocking_errors(workflow)
        if errors:
            return Migration(source, content=None, reasons=errors)
        if not workflow.schedules:
            return None
    elif not _SCHEDULE_KEY.search(source.text):
        return None

    try:
        tree = parse_source(source, len(content))
        span = workflow.schedules[0].span if reverse else _span_of_schedule_key(tree.root)
        if span is None:
            return None
        document = Document(path, source, tree.root)
        subject = _Subject(workflow, document, layout_of(source, tree), repository, span, with_notes)
        if reverse:
            return _plan_reverse(subject)
        return _plan_forward(subject, with_rewrite=rewrite)
    except Unreadable as unreadable:
        return Migration(source, content=None, reasons=[unreadable.problem])


def _span_of_schedule_key(root: Node) -> Span | None:
    key = schedule_key(root)
    return key.span if key else None


def _plan_forward(subject: _Subject, *, with_rewrite: bool) -> Migration:
    """Plan the move from `on.schedule` to annotations, with no needless rewrite. Raises Unreadable."""
    edits = to_annotations(subject.layout, subject.workflow)
    content, entries = _annotate(subject, edits, Rewriting())
    plain = _review_forward(subject, content, entries)
    is_handed_on = any(note.rule in _NOTES_THAT_REWRITE_ENDS for note in plain.notes)
    if not plain.reasons and not is_handed_on:
        return plain

    rewritten = _try_rewrite(subject, entries, plain)
    if rewritten.reasons and not plain.reasons:
        return plain  # what only deserves a look is no reason to hold it
    if with_rewrite:
        return rewritten
    return _advise_rewrite(plain, rewritten)


def _try_rewrite(subject: _Subject, entries: Sequence[Entry], plain: Migration) -> Migration:
    try:
        return _plan_rewrite(subject, entries, plain)
    except Unreadable as unreadable:
        cause = "its edits would change more of the file than they should"
        return _with_reasons(plain, [rewrite_limits.not_rewritable(unreadable.problem.span, cause)])


def _plan_rewrite(subject: _Subject, plain_entries: Sequence[Entry], plain: Migration) -> Migration:
    """Plan the move with expressions rewritten around the timed input. Raises Unreadable."""
    document = subject.document
    given = plain_entries[0].options.inputs  # from a line of options, which all new annotations share
    fillers = timed_input.fillers_for(document.root, given)
    changes = []
    for cron in cron_texts(subject.layout):
        changes.append(TriggerChange(document, subject.repository, {**given, **fillers, TIMED_INPUT: cron}))
    rewriting = rewrite(changes)
    risks: list[Problem] = []
    for change in changes:
        risks.extend(rewrite_limits.risks(change, rewriting))
    # A file that it calls may have been rewritten for another workflow, and then it only lacks the input.
    is_input_read = any(change.reads_timed_input for change in changes)
    if not rewriting.edits and not fillers and not is_input_read:
        return _with_reasons(plain, risks)
    obstacles = list(rewrite_limits.obstacles(document, plain_entries, rewriting, subject.span))
    if obstacles:
        return _with_reasons(plain, obstacles)

    expression_edits = rewriting.edits_to_file(document)
    edits = [
        *to_annotations(subject.layout, subject.workflow, fillers),
        *timed_input.declare(subject.layout),
        *expression_edits,
    ]
    content, entries = _annotate(subject, edits, rewriting)
    companions = _companions(subject, rewriting)

    # What still changes is found by reviewing the new expressions, as if the author had written them.
    reviewed = _review_forward(_as_edited(subject, expression_edits, companions), content, entries)
    migration = replace(
        reviewed,
        source=document.source,
        reasons=_before_edits(reviewed.reasons, expression_edits),
        notes=[
            *_before_edits(reviewed.notes, expression_edits),
            *rewrite_limits.undeclared_inputs(rewriting),
        ],
        companions=companions,
        is_rewritten=True,
    )
    return _with_reasons(migration, risks)


def _plan_reverse(subject: _Subject) -> Migration:
    """Plan the move from annotations to `on.schedule`, and undo a rewrite. Raises Unreadable."""
    workflow = subject.workflow
    document = subject.document
    undoing = undo(document, subject.repository, workflow.entries)
    edits = [*to_native(subject.layout, workflow), *undoing.edits_to_file(document)]
    if any(TIMED_INPUT in entry.options.inputs for entry in workflow.entries):
        edits += timed_input.undeclare(subject.layout)
    content = workflow.source.edited(edits)

    new_root = parse_edited(content, document.root, undoing.new_values(document), subject.span)
    moved = {as_native(scheduled) for scheduled in workflow.schedules}
    expected = moved | set(native_schedules(document.root))
    reverted = read_workflow(content)
    if set(native_schedules(new_root)) != expected or reverted.is_annotated:
        raise unsafe_edit(subject.span, reverted.errors)

    changes = []
    for scheduled in workflow.schedules:
        inputs = scheduled.entry.options.inputs
        changes.append(TriggerChange(document, subject.repository, inputs, cron_text(scheduled)))
    migration = replace(_review(subject, content, changes), companions=_companions(subject, undoing))
    return _with_reasons(migration, lost_features(workflow))


def _annotate(subject: _Subject, edits: Sequence[Edit], rewriting: Rewriting) -> tuple[bytes, list[Entry]]:
    """Return the workflow with its edits, and the entries of the moved schedules. Raises Unreadable."""
    root = subject.document.root
    content = subject.workflow.source.edited(edits)
    annotated = read_workflow(content)
    _check_no_errors(annotated, edits, subject)

    moved = set(native_schedules(root))
    expected = moved | {entry.schedule for entry in subject.workflow.entries}
    new_root = parse_edited(content, root, rewriting.new_values(subject.document), subject.span)
    if {entry.schedule for entry in annotated.entries} != expected or native_schedules(new_root):
        raise unsafe_edit(subject.span)
    return content, [entry for entry in annotated.entries if entry.schedule in moved]


def _companions(subject: _Subject, rewriting: Rewriting) -> dict[str, Companion]:
    """Return the other files that a rewriting edits, by path. Raises Unreadable."""
    companions = {}
    for document in rewriting.documents:
        if document is not subject.document:
            content = document.source.edited(rewriting.edits_to_file(document))
            parse_edited(content, document.root, rewriting.new_values(document), subject.span)
            companions[document.path] = Companion(document.source, content)
    return companions


def _as_edited(subject: _Subject, edits: Sequence[Edit], companions: Mapping[str, Companion]) -> _Subject:
    path = subject.document.path
    contents = {other_path: companion.content for other_path, companion in companions.items()}
    contents[path] = subject.document.source.edited(edits)
    repository = subject.repository.with_changes(contents)
    document = repository.document(path)
    if document is None:
        raise unsafe_edit(subject.span)
    return replace(subject, document=document, repository=repository)


def _review_forward(subject: _Subject, content: bytes, entries: Sequence[Entry]) -> Migration:
    root = subject.document.root
    changes = [TriggerChange(subject.document, subject.repository, one) for one in distinct_inputs(entries)]
    migration = _review(subject, content, changes)
    notes = _in_file_order([*migration.notes, *cautions.more_runs(root)])
    migration = replace(migration, notes=notes, adds_dispatch=dispatch_key(root) is None)
    reasons = [*cautions.never_ran(root), *cautions.replaced_by_less(root, subject.workflow.entries)]
    return _with_reasons(migration, reasons)


def _review(subject: _Subject, content: bytes, changes: Sequence[TriggerChange]) -> Migration:
    """Return the migration to `content`, with what each of the changes would do differently."""
    reasons = list(cautions.generated_file(subject.document))
    notes: list[Problem] = []
    unread: set[str] = set()
    for change in changes:
        reasons.extend(behaviour_changes(change))
        unread.update(change.comparison.reach.unread)
        if subject.with_notes:
            notes.extend(notes_on(change))
    source = subject.document.source
    return Migration(source, content, _in_file_order(reasons), _in_file_order(notes), unread=sorted(unread))


def _advise_rewrite(plain: Migration, rewritten: Migration) -> Migration:
    """Return the plain migration, in which each reason and note that `--rewrite` removes says so."""
    if not rewritten.is_rewritten:
        return plain
    still_held = {plain.source.line_at(reason.span.start) for reason in rewritten.reasons}

    def advised(problem: Problem) -> Problem:
        if plain.source.line_at(problem.span.start) in still_held:
            return problem
        return replace(problem, help=f"{_REWRITE_HELP}; or {problem.help}")

    return replace(
        plain,
        reasons=[advised(reason) for reason in plain.reasons],
        notes=[advised(note) if note.rule in _NOTES_THAT_REWRITE_ENDS else note for note in plain.notes],
        can_be_rewritten=not rewritten.reasons,
    )


def _with_reasons(migration: Migration, reasons: Iterable[Problem]) -> Migration:
    return replace(migration, reasons=_in_file_order([*migration.reasons, *reasons]))


def _before_edits(problems: Iterable[Problem], edits: Sequence[Edit]) -> list[Problem]:
    return [replace(problem, span=span_before(edits, problem.span)) for problem in problems]


def _in_file_order(problems: Iterable[Problem]) -> list[Problem]:
    """Return the problems by position, without duplicates."""
    return sorted(dict.fromkeys(problems), key=lambda problem: problem.span)


def _blocking_errors(workflow: Workflow) -> list[Problem]:
    """Return the errors that rule a migration out. A missing input only holds it back."""
    schedule_spans = {scheduled.span for scheduled in workflow.schedules}
    errors = []
    for error in workflow.errors:
        is_missing_input = error.rule == "invalid-input" and error.span in schedule_spans
        if not is_missing_input:
            errors.append(error)
    return errors


def _check_no_errors(annotated: Workflow, edits: Sequence[Edit], subject: _Subject) -> None:
    """Raise Unreadable if the edited workflow has an error: the author's own, or else one of the edits."""
    errors = _blocking_errors(annotated)
    if not errors:
        return
    error = errors[0]
    old_span = span_before(edits, error.span)
    is_in_old_text = subject.workflow.source[old_span] == annotated.source[error.span]
    if is_in_old_text and error.rule != "yaml-syntax":
        raise Unreadable(replace(error, span=old_span, fix=()))
    # The comments above `schedule` move, so an error in one of them is known by its text.
    for old_error in subject.workflow.errors:
        if subject.workflow.source[old_error.span] == annotated.source[error.span]:
            raise Unreadable(old_error)
    raise unsafe_edit(subject.span, errors)

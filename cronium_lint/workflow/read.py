"""The reader of a whole workflow: its annotations, its schedules, and every error in them."""

from collections.abc import Sequence
from typing import NamedTuple

from cronium_lint.model.entry import MOST_ANNOTATIONS, Entry
from cronium_lint.model.forge import Forge
from cronium_lint.workflow.annotation import Annotation, parse_annotation
from cronium_lint.workflow.declarations import declaration_problems
from cronium_lint.workflow.markers import KEY_WITHOUT_HASH, Marker, find_markers, may_lack_hash
from cronium_lint.workflow.placement import (
    comments_among,
    misplaced_problem,
    no_dispatch_key_problem,
    place_above,
)
from cronium_lint.workflow.problem import Problem, Unreadable, malformed
from cronium_lint.workflow.schedules import Scheduled, read_schedules
from cronium_lint.workflow.source import LARGEST_WORKFLOW, Edit, Source, Span, decode
from cronium_lint.workflow.tree import Node, Tree, parse_tree
from cronium_lint.workflow.triggers import (
    DISPATCH,
    declared_inputs,
    dispatch_key,
    inputs_on_gitea,
    native_schedules,
)

_MOST_MARKERS = 50 * MOST_ANNOTATIONS  # room for those that turn out to be text in a script


class Workflow(NamedTuple):
    """A workflow file, as far as it could be read."""

    source: Source
    root: Node | None = None  # None if it has no annotation, or can't be parsed
    annotations: Sequence[Annotation] = ()
    schedules: Sequence[Scheduled] = ()
    errors: Sequence[Problem] = ()
    # These two are set only if it has annotations.
    size: int = 0  # in bytes
    forge: Forge = Forge.GITHUB  # by whose rules it was read

    @property
    def is_annotated(self) -> bool:
        """Whether it has an annotation, or something that was meant as one."""
        return bool(self.annotations or self.errors)

    @property
    def entries(self) -> list[Entry]:
        return [scheduled.entry for scheduled in self.schedules]


def read_workflow(content: bytes, forge: Forge = Forge.GITHUB) -> Workflow:
    """Read a workflow file. One with nothing like an annotation has no errors, whatever else is wrong."""
    source = decode(content)
    markers = find_markers(source.text, _MOST_MARKERS)
    if not markers and not may_lack_hash(source.text):
        return Workflow(source)
    try:
        tree = parse_source(source, len(content))
        return _read_annotated(source, tree, markers, len(content), forge)
    except Unreadable as unreadable:
        if markers and all(_is_switched_off(marker, source) for marker in markers):
            return Workflow(source)
        return Workflow(source, errors=[unreadable.problem])


def parse_source(source: Source, size: int) -> Tree:
    """Parse the YAML of a file that has `size` bytes. Raises Unreadable."""
    if size > LARGEST_WORKFLOW:
        help = "move scripts and data into files of their own"
        raise Unreadable(Problem("limit-exceeded", Span(0, 0), "the workflow is larger than 2 MiB", help))
    if source.first_bad_index is not None:
        span = Span(source.first_bad_index, source.first_bad_index + 1)
        raise Unreadable(Problem("yaml-syntax", span, "the file is not UTF-8", "save it as UTF-8"))
    return parse_tree(source.text)


def _is_switched_off(marker: Marker, source: Source) -> bool:
    """Return whether an earlier '#' stands on the marker's line, which is all one can tell without a tree."""
    line = source.line_at(marker.span.start)
    return "#" in source.text[line.start : marker.span.start]


def _read_annotated(
    source: Source, tree: Tree, candidates: list[Marker], size: int, forge: Forge
) -> Workflow:
    root = tree.root
    _check_no_marker_is_a_key(root)
    key = dispatch_key(root)
    proper_place = place_above(key, source) if key else Span(0, 0)

    markers = []
    for marker in comments_among(candidates, source, tree):
        if marker.certain or _stands_in(marker, proper_place):
            markers.append(marker)
    _check_count(markers, candidates)
    if not markers:
        return Workflow(source)
    if key is None:
        return Workflow(source, root, errors=[no_dispatch_key_problem(markers[0], root)])

    annotations = []
    errors = []
    for marker in markers:
        try:
            annotation = parse_annotation(source, marker)
        except Unreadable as unreadable:
            errors.append(unreadable.problem)
            continue
        if _stands_in(marker, proper_place):
            annotations.append(annotation)
        else:
            errors.append(misplaced_problem(marker, key, source))

    if forge is Forge.GITHUB:
        declared = declared_inputs(root)
        errors += declaration_problems(root)
    else:
        declared = inputs_on_gitea(root)
    schedules, schedule_errors = read_schedules(
        annotations,
        declared,
        source,
        all_read=not errors,
        has_native=bool(native_schedules(root)),
        forge=forge,
    )
    errors += schedule_errors
    errors.sort(key=lambda error: error.span)
    return Workflow(source, root, annotations, schedules, errors, size, forge)


def _stands_in(marker: Marker, place: Span) -> bool:
    return place.start <= marker.span.start < place.end


def _check_count(markers: list[Marker], candidates: list[Marker]) -> None:
    if len(markers) > MOST_ANNOTATIONS:
        span = markers[MOST_ANNOTATIONS].span
    elif len(candidates) == _MOST_MARKERS:  # the search stopped early, so there may be more
        span = candidates[0].span
    else:
        return
    message = f"the workflow has more than {MOST_ANNOTATIONS} annotations"
    raise Unreadable(Problem("limit-exceeded", span, message, "combine schedules with lists and ranges"))


def _check_no_marker_is_a_key(root: Node) -> None:
    """Raise Unreadable if YAML reads an annotation as a key, and not as a comment."""
    for mapping in (root.get("on"), root.get("on", DISPATCH), root):
        if mapping is None or not mapping.pairs:
            continue
        for name, (key, _) in mapping.pairs.items():
            match = KEY_WITHOUT_HASH.fullmatch(name)
            if match:
                raise _marker_as_key_error(key, name, wrong_sign=match["sign"] or "")


def _marker_as_key_error(key: Node, name: str, wrong_sign: str) -> Unreadable:
    cause = "has no '#'"
    if name[0].isspace():
        cause = f"is indented with U+{ord(name[0]):04X}"
    message = f"the annotation {cause}, so GitHub takes it for a key and rejects the file"
    help = "start it with '# cronium:'"
    if key.style:  # a '#' alone wouldn't mend a quoted key
        return malformed(key.span, message, help)
    return malformed(key.span, message, help, Edit(Span(key.start, key.start + len(wrong_sign)), "# "))

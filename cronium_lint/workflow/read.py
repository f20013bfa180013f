"""Reads a whole workflow: its annotations, its schedules, and every error in them."""

from collections.abc import Sequence
from dataclasses import dataclass

from cronium_lint.model.entry import MOST_ANNOTATIONS, Entry
from cronium_lint.workflow.annotation import Annotation, parse_annotation
from cronium_lint.workflow.markers import KEY_WITHOUT_HASH, Marker, find_markers, may_lack_hash
from cronium_lint.workflow.placement import comments_among, misplaced, place_above, without_dispatch_key
from cronium_lint.workflow.problem import Problem, Unreadable, malformed
from cronium_lint.workflow.schedules import Scheduled, read_schedules
from cronium_lint.workflow.source import LARGEST_WORKFLOW, Edit, Source, Span, decode
from cronium_lint.workflow.tree import Node, Tree, parse_tree
from cronium_lint.workflow.triggers import DISPATCH, declared_inputs, dispatch_key, native_schedules

_MOST_MARKERS = 50 * MOST_ANNOTATIONS  # room for those that turn out to be text in a script


@dataclass(frozen=True)
class Workflow:
    source: Source
    root: Node | None = None  # None if it has no annotation, or can't be parsed
    annotations: Sequence[Annotation] = ()
    schedules: Sequence[Scheduled] = ()
    errors: Sequence[Problem] = ()

    @property
    def entries(self) -> list[Entry]:
        return [scheduled.entry for scheduled in self.schedules]


def read_workflow(content: bytes) -> Workflow:
    """A file with nothing like an annotation has no errors, whatever else is wrong with it."""
    source = decode(content)
    markers = find_markers(source.text, _MOST_MARKERS)
    if not markers and not may_lack_hash(source.text):
        return Workflow(source)
    try:
        return _read_annotated(source, parse_source(source, len(content)), markers)
    except Unreadable as unreadable:
        meant = not markers or any(_opens_its_line(marker, source) for marker in markers)
        return Workflow(source, errors=[unreadable.problem] if meant else [])


def parse_source(source: Source, size: int) -> Tree:
    """Raises Unreadable."""
    if size > LARGEST_WORKFLOW:
        help = "move scripts and data into files of their own"
        raise Unreadable(Problem("limit-exceeded", Span(0, 0), "the workflow is larger than 2 MiB", help))
    if source.first_bad_index is not None:
        span = Span(source.first_bad_index, source.first_bad_index + 1)
        raise Unreadable(Problem("yaml-syntax", span, "the file is not UTF-8", "save it as UTF-8"))
    return parse_tree(source.text)


def _opens_its_line(marker: Marker, source: Source) -> bool:
    return "#" not in source.text[source.line_at(marker.span.start).start : marker.span.start]


def _check_no_marker_key(root: Node) -> None:
    for mapping in (root.get("on"), root.get("on", DISPATCH), root):
        for name, (key, _) in ((mapping and mapping.pairs) or {}).items():
            if stray := KEY_WITHOUT_HASH.fullmatch(name):
                fix = [] if key.style else [Edit(Span(key.start, key.start + len(stray["sign"] or "")), "# ")]
                cause = f"is indented with U+{ord(name[0]):04X}" if name[0].isspace() else "has no '#'"
                message = f"the annotation {cause}, so GitHub takes it for a key and rejects the file"
                raise malformed(key.span, message, "start it with '# cronium:'", *fix)


def _read_annotated(source: Source, tree: Tree, found: list[Marker]) -> Workflow:
    root, key = tree.root, dispatch_key(tree.root)
    _check_no_marker_key(root)
    place = place_above(key, source) if key else Span(0, 0)

    def is_placed(marker: Marker) -> bool:
        return place.start <= marker.span.start < place.end

    markers = [
        marker for marker in comments_among(found, source, tree) if marker.certain or is_placed(marker)
    ]
    if len(markers) > MOST_ANNOTATIONS or len(found) == _MOST_MARKERS:
        message = f"the workflow has more than {MOST_ANNOTATIONS} annotations"
        span = (markers[MOST_ANNOTATIONS:] or found)[0].span
        raise Unreadable(Problem("limit-exceeded", span, message, "combine schedules with lists and ranges"))
    if not markers:
        return Workflow(source)
    if key is None:
        return Workflow(source, root, errors=[without_dispatch_key(markers[0], root)])
    annotations, errors = [], []
    for marker in markers:
        try:
            annotation = parse_annotation(source, marker)
        except Unreadable as unreadable:
            errors.append(unreadable.problem)
            continue
        if is_placed(marker):
            annotations.append(annotation)
        else:
            errors.append(misplaced(marker, key, source))
    schedules, invalid = read_schedules(
        annotations,
        declared_inputs(root),
        source,
        all_read=not errors,
        has_native=bool(native_schedules(root)),
    )
    return Workflow(
        source, root, annotations, schedules, sorted(errors + invalid, key=lambda error: error.span)
    )

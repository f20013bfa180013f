"""Finds where a script reads the event or takes 'false' for true, in shell, Python or JavaScript.

Scripts are searched, not parsed. Most workflows need none of these patterns, so they are compiled on use.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from cronium_lint.workflow.source import Edit, Source, Span

# These stand in for a `${{ }}` in a step's script, repeated to its length.
NAME_MARK = "\x01"  # for one that gives the event's name
FALSE_MARK = "\x02"  # for one that gives 'false' where it gave nothing
OTHER_MARK = "\x03"

CACHED_SCRIPTS = 256  # a script is searched again for each step that runs it, and for each cron

OWN_EVENT_NAME = r"GITHUB_EVENT_NAME|\.eventName\b|[{,]\s*+eventName\s*+[,}:]"
RUN_LOOK_UP = (
    r"""(?:--event|(?<![\w$-])-e)[= ]\s*+["']?schedule\b"""  # gh run list --event schedule
    r"""|(?<![\w${-])event(?:=|%3A|:|["']?:\s)["']?schedule\b"""  # ?event=schedule, or event: 'schedule'
    r"""|(?<!workflow_run)\.event\s*+[!=]==?\s*+\\?["']schedule\b"""  # run.event == 'schedule'
)

_OBSERVED_EVENT_NAME = r"workflow_run\W{1,4}event\b"
_COMMENT_LINE = r"(?m)^[ \t]*+(?:#|//|/?\*\s)[^\r\n]*"
_EQUALITY = r"(?:[!=]==?|(?<=\s)=(?=\s))"
_TRUTH_TEST = r"(?:\b(?:if|not|and|or|bool|Boolean)\b|&&|!)[\s(]*+"
_END_OF_TRUTH_TEST = r"\s*+(?:[:)]|&&|\b(?:and|else)\b)"
_OR_SAME_REF = r"(?<=ref)\s*+(?:\|\||\?\?)\s*+context\.ref\b"  # which is the same under both events
_MOST_COPIES = 20


class _Reads(NamedTuple):
    """The patterns for reading any of some variables."""

    name: str
    in_shell: str  # $DRY
    in_program: str  # process.env.DRY, or os.getenv("DRY")


@lru_cache(maxsize=CACHED_SCRIPTS)
def without_comments(script: str) -> str:
    return re.sub(_COMMENT_LINE, lambda comment: OTHER_MARK * len(comment[0]), script)


def name_mention(variables: Iterable[str], *, observed: bool) -> str:
    """Return the pattern for a read of the event's name: a run's own, or that of the run it `observed`."""
    built_in = OWN_EVENT_NAME
    if observed:
        built_in = _OBSERVED_EVENT_NAME
    named = [rf"(?i:\b(?:INPUT_)?{re.escape(variable)}\b)" for variable in sorted(variables)]
    return "|".join([NAME_MARK, built_in, *named])


def false_mention(variables: Collection[str]) -> str:
    """Return the pattern for a read of one of the variables that hold 'false'."""
    reads = _reads_of(variables)
    return f"{reads.in_shell}|{reads.in_program}"


@lru_cache(maxsize=CACHED_SCRIPTS)
def find_payload_read(script: str, key: str, *, is_given_json: bool) -> Span | None:
    """Return the first read of a key of the event's payload. An expression may have given it that as JSON."""
    if key not in script:
        return None
    member = rf"""(?:\??\.{key}(?![\w-])|\[["']{key}["']\]|\.get\(["']{key}["'])"""
    reads = []
    if re.search(r"context\.payload|\bpayload\b[\w\s,]{0,100}\}\s*+=\s*+[\w.]*context\b", script):
        reads += [
            rf"(?:context\.|(?<![\w.]))payload{member}(?!{_OR_SAME_REF})",  # context.payload.schedule
            rf"\b{key}\b(?=[\w\s,:]{{0,200}}+\}}\s*+=\s*+[\w.]*payload\b(?!\??\.))",  # {schedule} = payload
        ]
    if is_given_json or "GITHUB_EVENT_PATH" in script:
        reads += [
            rf"\b(?:event|payload){member}",  # event["schedule"]
            rf"""["']{key}["']\s++(?:not\s++)?in\s++(?:event|payload)\b""",  # "schedule" in event
            rf"""\bjq\s[^\n|]{{0,100}}?["'\s](?:\.event)?\.{key}\b""",  # jq -r .schedule
        ]
    if not reads:
        return None
    return find("|".join(reads), script)


def find_run_look_up(text: str) -> Span | None:
    """Return the first search for runs, or the first badge, that goes by the event `schedule`."""
    if "schedule" not in text:
        return None
    return find(RUN_LOOK_UP, text)


def find_bot_test(script: str) -> Span | None:
    """Return the first test for any bot."""
    if "[bot" not in script:
        return None
    return find(r"(?<![\w-])\\?\[bot\\?\]", script)  # one bot's full name is another matter


def find_emptiness_test(script: str, variables: Collection[str]) -> Span | None:
    """Return the first test of whether a variable is empty, which takes 'false' for true."""
    name, in_shell, in_program = _reads_of(variables, copies=_copies_of(variables, script))
    tests = (
        rf"\$\{{{name}:\+",  # ${DRY:+--dry-run}
        rf"""\$\{{{name}:[-=](?!["']?(?:false|0)?["']?\}})""",  # ${DRY:-true}
        rf"""-[nz]\s++["']?{in_shell}""",  # -n "$DRY"
        rf"""(?:\[|\btest)\s++"?{in_shell}"?\s*+(?:[\];]|&&|\|\|)""",  # [ "$DRY" ]
        rf"""(?:{in_shell}["']?|{in_program})\s*+{_EQUALITY}\s*+(?:""|'')""",  # "$DRY" != ""
        rf"{_TRUTH_TEST}{in_program}{_END_OF_TRUTH_TEST}",  # if not os.getenv("DRY"):
        rf"{in_program}\s*+\?(?![?.])",  # process.env.DRY ? a : b
    )
    return find("|".join(tests), script)


def find_false_comparison(script: str, variables: Collection[str]) -> Span | None:
    """Return the first comparison of a variable with 'false', which an empty one fails."""
    _, in_shell, in_program = _reads_of(variables, copies=_copies_of(variables, script))
    variable = rf"""(?:["']?{in_shell}(?<!:-false\}})["']?|{in_program})"""
    false = r"""["']?(?:false|0)\b["']?"""
    return find(rf"{variable}\s*+{_EQUALITY}\s*+{false}|{false}\s*+{_EQUALITY}\s*+{variable}", script)


def may_export(script: str) -> bool:
    return any(word in script for word in ("GITHUB_OUTPUT", "GITHUB_ENV", "setOutput", "exportVariable"))


def exported_names(script: str, mention: str) -> Iterator[str]:
    """Yield the outputs and variables that a script may set to what the pattern `mention` matches."""
    if not may_export(script):
        return
    assignment = r"""(?<![\w-])([\w-]++)=|(?:setOutput|exportVariable)\(\s*+["']([\w-]++)["']\s*+,"""
    for match in re.finditer(rf"(?:{assignment})(?=[^\s=]{{0,20}}\s?[\w.]{{0,20}}(?:{mention}))", script):
        yield (match[1] or match[2]).lower()


def find(pattern: str, script: str) -> Span | None:
    """Return the first match, without the blanks that it starts with."""
    match = re.search(pattern, script)
    if match is None:
        return None
    leading_blanks = len(match[0]) - len(match[0].lstrip())
    return Span(match.start() + leading_blanks, match.end())


def overwrite(script: str, spans: Iterable[Span]) -> str:
    """Return the script with these spans overwritten, so that every position stays."""
    return Source(script).edited_text(Edit(span, OTHER_MARK * (span.end - span.start)) for span in set(spans))


def _copies_of(variables: Collection[str], script: str) -> list[str]:
    """Return the script's own variables that it sets to nothing but one of `variables`."""
    value = rf"""["']?(?:{false_mention(variables)})["']?"""
    assignment = rf"(?m)(?<![\w.])(\w++)[ \t]*+=[ \t]*+{value}[ \t]*+(?:;|\r?$)"
    return [match[1] for match in islice(re.finditer(assignment, script), _MOST_COPIES)]


def _reads_of(variables: Collection[str], copies: Collection[str] = ()) -> _Reads:
    names = [re.escape(variable) for variable in sorted({*variables, *copies})]
    name = rf"(?i:(?:INPUT_)?(?:{'|'.join([*names, FALSE_MARK])}))"
    in_shell = rf"(?:(?<!{FALSE_MARK}){FALSE_MARK}++|\${name}\b|\$\{{{name}(?::?-\w*+)?\}})"
    in_program = [
        rf"process\.env\.{name}\b",
        rf"""(?:os\.)?environ\[["']{name}["']\]""",
        rf"""(?:(?:os\.)?(?:getenv|environ\.get)|(?:core\.)?getInput)\(["']{name}["'][^()\n]{{0,40}}\)""",
        *(rf"(?<![\w.$]){copy}\b" for copy in copies),
    ]
    return _Reads(name, in_shell, f"(?:{'|'.join(in_program)})")

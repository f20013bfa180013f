"""Finds tests of the event in shell, Python and JavaScript. Scripts are searched, not parsed.

Most workflows need none of these patterns, so they are compiled on use.
"""

import re
from collections.abc import Iterable, Iterator

from cronium_lint.workflow.source import Span

# These stand in for a `${{ }}` in a step's script, repeated to its length.
NAME_MARK = "\x01"  # for one that gives the event's name
FALSE_MARK = "\x02"  # for one that gives 'false' where it gave nothing
OTHER_MARK = "\x03"

_COMMENT_LINE = r"(?m)^[ \t]*+(?:#|//|/?\*\s)[^\r\n]*"
OWN_EVENT_NAME = r"GITHUB_EVENT_NAME|\.eventName\b|[{,]\s*+eventName\s*+[,}:]"
_OBSERVED_EVENT_NAME = r"""workflow_run\W{1,4}event\b"""

_EITHER = r"(?:schedule|workflow_dispatch)"
_QUOTED = rf"""["'`]{_EITHER}["'`]"""
_QUOTED_OR_BARE = rf"""(?:{_QUOTED}|(?<![\w."'-]){_EITHER}(?=[\s;\])]|\Z))"""
_EQUALITY = r"(?:[!=]==?|(?<=\s)(?:=|=~|-[ci]?eq|-[ci]?ne)(?=\s))"
_STRING = r"""["'`][\w -]*+["'`]"""
_NAME_TESTS = (
    rf"{_EQUALITY}\s*+{_QUOTED_OR_BARE}",
    rf"{_QUOTED}\s*+{_EQUALITY}",
    rf"(?:\[|\btest)\s++{_EITHER}\s++{_EQUALITY}",
    rf"=~\s*+[\w^(|]{{0,200}}{_EITHER}\b",
    # A member of a list, a set or a tuple.
    rf"(?:(?<![\w\])])[\[{{]|(?:\bin|=)\s*+\()(?:\s*+{_STRING}\s*+,){{0,20}}\s*+{_QUOTED}",
    rf"(?:\b(?:case|when)\s++|\.(?i:includes|startswith|endswith|equals)\(\s*+){_QUOTED}",
    rf"\bifn?eq\s*+\([^\n]{{0,100}}\b{_EITHER}\b",
    # An arm of a shell's `case`.
    rf"""(?m:(?:^|;;|\bin\s)[ \t]*+\(?(?:["']?[\w*]++["']?\s*+\|\s*+){{0,20}}["']?{_EITHER}["']?\s*+[|)])""",
)

_CLOSING = r"""["'`\s\])]*+"""
_REST_OF_TEST = r"(?:(?!\b(?:and|if|then|else|or)\b|\|\|)[^&?;:]){0,120}?"
_OTHER_EVENT = rf"(?!(?P=first)){_EITHER}\b"
# Tests for both events that are joined so as to treat them alike.
_TESTS_OF_BOTH = (
    rf"(?P<first>{_EITHER}){_CLOSING}(?:(?:\|\|?|\bor\b|-o\b|,|:\s*+case\b){_REST_OF_TEST}){{1,6}}?"
    rf"""{_OTHER_EVENT}(?!["'`\s]*+(?:&&|and\b))""",
    rf"""!==?\s*+["'`]?(?P<first>{_EITHER}){_CLOSING}(?:&&|\band\b|-a\b){_REST_OF_TEST}"""
    rf"""!==?\s*+["'`]?{_OTHER_EVENT}""",
)

_RUN_LOOK_UP = (
    r"""(?:--event|(?<![\w$-])-e)[= ]\s*+["']?schedule\b"""
    r"""|(?<![\w${-])event(?:=|%3A|:|["']?:\s)["']?schedule\b"""
    r"""|(?<!workflow_run)\.event\s*+[!=]==?\s*+\\?["']schedule\b"""
)
_TRUTH_TEST = r"(?:\b(?:if|not|and|or|bool|Boolean)\b|&&|!)[\s(]*+"
_END_OF_TRUTH_TEST = r"\s*+(?:[:)]|&&|\b(?:and|else)\b)"


def without_comments(script: str) -> str:
    return _blank(_COMMENT_LINE, script)


def name_mention(variables: Iterable[str], *, observed: bool) -> str:
    """Return the pattern for a read of the event's name: a run's own, or that of the run it `observed`."""
    built_in = OWN_EVENT_NAME
    if observed:
        built_in = _OBSERVED_EVENT_NAME
    named = [rf"(?i:\b(?:INPUT_)?{re.escape(variable)}\b)" for variable in sorted(variables)]
    return "|".join([NAME_MARK, built_in, *named])


def find_name_test(script: str) -> Span | None:
    """Return the first test for only one of the two events, whatever it is that is tested."""
    if "schedule" not in script and "workflow_dispatch" not in script:
        return None
    script = _blank(_RUN_LOOK_UP, script)
    for pattern in _TESTS_OF_BOTH:
        script = _blank(pattern, script)
    return _find("|".join(_NAME_TESTS), script)


def find_payload_read(script: str, key: str) -> Span | None:
    """Return the first read of a key of the event's payload."""
    if key not in script:
        return None
    member = rf"""(?:\??\.{key}(?![\w-])|\[["']{key}["']\]|\.get\(["']{key}["'])"""
    pattern = rf"context\.payload{member}"
    if "GITHUB_EVENT_PATH" in script:
        pattern += (
            rf"""|\b(?:event|payload){member}|(?<=["'\s])\.{key}\b(?=[^\n]{{0,200}}GITHUB_EVENT_PATH)"""
        )
    return _find(pattern, script)


def find_run_look_up(text: str) -> Span | None:
    """Return the first search for runs, or the first badge, that goes by the event `schedule`."""
    if "schedule" not in text:
        return None
    return _find(_RUN_LOOK_UP, text)


def find_bot_test(script: str) -> Span | None:
    """Return the first test for any bot."""
    if "[bot" not in script:
        return None
    return _find(r"""(?<![\w-])\\?\[bot\\?\]""", script)  # a bot's full name is another matter


def find_emptiness_test(script: str, variables: Iterable[str]) -> Span | None:
    """Return the first test of whether a variable is empty, which takes 'false' for true."""
    name, in_shell, in_program = _variable_patterns(variables)
    tests = (
        rf"\$\{{{name}:\+",
        rf"""\$\{{{name}:[-=](?!["']?(?:false|0)?["']?\}})""",
        rf"""-[nz]\s++["']?{in_shell}""",
        rf"""(?:\[|\btest)\s++"?{in_shell}"?\s*+(?:[\];]|&&|\|\|)""",
        rf"""(?:{in_shell}["']?|{in_program})\s*+{_EQUALITY}\s*+(?:""|'')""",
        rf"{_TRUTH_TEST}{in_program}{_END_OF_TRUTH_TEST}",
        rf"{in_program}\s*+\?(?![?.])",
    )
    return _find("|".join(tests), script)


def find_false_comparison(script: str, variables: Iterable[str]) -> Span | None:
    """Return the first comparison of a variable with 'false', which an empty one fails."""
    _, in_shell, in_program = _variable_patterns(variables)
    variable = rf"""(?:["']?{in_shell}(?<!:-false\}})["']?|{in_program})"""
    false = r"""["']?(?:false|0)\b["']?"""
    return _find(rf"{variable}\s*+{_EQUALITY}\s*+{false}|{false}\s*+{_EQUALITY}\s*+{variable}", script)


def may_export(script: str) -> bool:
    return any(word in script for word in ("GITHUB_OUTPUT", "GITHUB_ENV", "setOutput", "exportVariable"))


def exported_names(script: str, mention: str) -> Iterator[str]:
    """Yield the outputs and variables that a script may set to what the pattern `mention` matches."""
    if not may_export(script):
        return
    assignment = r"""(?<![\w-])([\w-]++)=|(?:setOutput|exportVariable)\(\s*+["']([\w-]++)["']\s*+,"""
    for match in re.finditer(rf"(?:{assignment})(?=[^\s=]{{0,20}}\s?[\w.]{{0,20}}(?:{mention}))", script):
        yield (match[1] or match[2]).lower()


def false_mention(variables: Iterable[str]) -> str:
    """Return the pattern for a read of one of the variables that hold 'false'."""
    _, in_shell, in_program = _variable_patterns(variables)
    return f"{in_shell}|{in_program}"


def _variable_patterns(variables: Iterable[str]) -> tuple[str, str, str]:
    """Return the patterns for the variables' names, and for reading one in a shell and in a program."""
    names = [re.escape(variable) for variable in sorted(variables)]
    name = rf"(?i:(?:INPUT_)?(?:{'|'.join([*names, FALSE_MARK])}))"
    in_shell = rf"(?:(?<!{FALSE_MARK}){FALSE_MARK}++|\${name}\b|\$\{{{name}(?::?-\w*+)?\}})"
    in_program = (
        rf"(?:process\.env\.{name}\b"
        rf"""|(?:os\.)?environ\[["']{name}["']\]"""
        rf"""|(?:(?:os\.)?(?:getenv|environ\.get)|(?:core\.)?getInput)\(["']{name}["'][^()\n]{{0,40}}\))"""
    )
    return name, in_shell, in_program


def _find(pattern: str, script: str) -> Span | None:
    match = re.search(pattern, script)
    if match is None:
        return None
    leading_blanks = len(match[0]) - len(match[0].lstrip())
    return Span(match.start() + leading_blanks, match.end())


def _blank(pattern: str, script: str) -> str:
    """Return the script with each match overwritten, so that every position stays."""
    return re.sub(pattern, lambda match: OTHER_MARK * len(match[0]), script)

"""Finds a script's tests for one of the two events, in shell, Python or JavaScript.

Scripts are searched, not parsed. Most workflows need none of these patterns, so they are compiled on use.
"""

import re
from functools import lru_cache
from itertools import islice, pairwise

from cronium_lint.workflow.events.script_search import CACHED_SCRIPTS, RUN_LOOK_UP, find, overwrite
from cronium_lint.workflow.source import Span

_EITHER = r"(?:schedule|workflow_dispatch)"
_QUOTED = rf"""["'`]{_EITHER}["'`]"""
_QUOTED_OR_BARE = rf"""(?:{_QUOTED}|(?<![\w."'-]){_EITHER}(?=[\s;\])]|\Z))"""
_STRING = r"""["'`][\w -]*+["'`]"""
_EQUALITY = r"(?:[!=]==?|=~|(?<=\s)-[ci]?(?:eq|ne)\b)"
_START_OF_LIST = r"(?:(?<![\w\])])[\[{]|(?:\bin|=)\s*+\()"  # and not of an index or a call
_TESTS = (
    rf"{_EQUALITY}\s*+{_QUOTED_OR_BARE}",  # why == 'schedule'
    rf"{_QUOTED}\s*+(?:{_EQUALITY}|=\s)",  # 'schedule' == why
    rf"(?<=\s)=\s++{_QUOTED_OR_BARE}(?=\s++(?:\]|-[ao]\b))",  # [ "$why" = schedule ]
    rf"\btest\s++\S{{1,200}}+\s++=\s++{_QUOTED_OR_BARE}",  # test "$why" = schedule
    rf"(?:\[|\btest)\s++{_EITHER}\s++[!=]",  # [ schedule = "$why" ]
    rf"""=\s++["']?[x*]{_EITHER}\b""",  # [ "x$why" = xschedule ], or [[ $why == *schedule* ]]
    rf"[{{,]\s*+{_EITHER}\s*+:[^{{}}]{{0,200}}+\}}\s*+\[",  # {schedule: 'nightly'}[why]
    rf"=~\s*+[\w^(|]{{0,200}}{_EITHER}\b",  # $why =~ ^(push|schedule)$
    rf"{_START_OF_LIST}(?:\s*+{_STRING}\s*+,){{0,20}}\s*+{_QUOTED}",  # ['push', 'schedule']
    rf"\b(?:case|when)\s++{_QUOTED}",  # case 'schedule':
    rf"\.(?i:includes|startswith|endswith|equals)\(\s*+{_QUOTED}",  # why.startsWith('schedule')
    rf"\bifn?eq\s*+\([^\n]{{0,100}}\b{_EITHER}\b",  # ifeq ($(WHY),schedule)
    # push|schedule) in a shell's case
    rf"""(?m:(?:^|;;|\bin\s)[ \t]*+\(?(?:["']?[\w*]++["']?\s*+\|\s*+){{0,20}}"""
    rf"""["']?(?:{_EITHER}|sched\w*+\*)["']?\s*+[|)])""",
)
_CONSTANT = rf"(?<![\w.])(\w++)[ \t]*+=[ \t]*+{_QUOTED}"  # NIGHTLY = 'schedule'
_MOST_CONSTANTS = 20

_NEARBY = 200  # how many characters may stand between two tests that belong together
_LIST_GAP = r"""["'`]?(?:\s*+[,|]\s*+["'`]?[\w*-]*+["'`]?)++"""  # ', 'push', '
_CASES_GAP = rf"""["'`](?:\s*+:\s*+case\s++(?:{_STRING}|["'`]))++"""  # ': case '
_OPERATORS = {"!=": r"(?:!==?|-[ci]?ne)", "==": r"(?:=|-[ci]?eq)"}
_OR = r"\|\||\bor\b|\s-o\b"
_AND = r"&&|\band\b|\s-a\b"
_END_OF_CONDITION = r"[;?:]|\b(?:if|then|else|elif)\b"


@lru_cache(maxsize=CACHED_SCRIPTS)
def find_name_test(script: str) -> Span | None:
    """Return the first test for only one of the two events, whatever it is that is tested."""
    if "sched" not in script and "workflow_dispatch" not in script:
        return None
    script = overwrite(script, [Span(*match.span()) for match in re.finditer(RUN_LOOK_UP, script)])
    script = overwrite(script, _names_treated_alike(script))
    return find("|".join(_TESTS), script) or _find_test_of_constant(script)


def _find_test_of_constant(script: str) -> Span | None:
    for constant in islice(re.finditer(_CONSTANT, script), _MOST_CONSTANTS):
        name = constant[1]
        test = find(rf"""{_EQUALITY}\s*+["${{\w.]{{0,40}}\b{name}\b|\b{name}["}}]*+\s*+{_EQUALITY}""", script)
        if test:
            return test
    return None


def _names_treated_alike(script: str) -> list[Span]:
    """Return the two events' names wherever they stand in one list, or in tests that are simply joined."""
    spans = []
    for first, second in pairwise(re.finditer(rf"\b{_EITHER}\b", script)):
        if first[0] == second[0] or second.start() - first.end() > _NEARBY:
            continue
        before = script[max(first.start() - _NEARBY, 0) : first.start()]
        gap = script[first.end() : second.start()]
        after = script[second.end() : second.end() + _NEARBY]
        if re.fullmatch(f"{_LIST_GAP}|{_CASES_GAP}", gap) or _are_simply_joined(before, gap, after):
            spans += [Span(*first.span()), Span(*second.span())]
    return spans


def _are_simply_joined(before: str, gap: str, after: str) -> bool:
    """Return whether the text around two names makes `a == x || a == y` or `a != x && a != y`."""
    operators = {_operator(before, gap), _operator(gap, after)}
    if re.search(_END_OF_CONDITION, gap):
        return False
    if operators == {"!="}:
        return bool(re.search(_AND, gap)) and not re.search(_OR, gap)
    if operators != {"=="}:
        return False
    if not re.search(_OR, gap) or re.search(_AND, gap):
        return False

    # An `and` beside them binds tighter, and so applies to one of the two alone.
    start_of_first = re.split(rf"[\n(\[;]|{_OR}", before)[-1]
    has_own_brackets = bool(re.search(r"\(\s*+[\w\['\"]|\{\s", gap))
    closing = r"""["'`\s\])]*+""" if has_own_brackets else r"""["'`\s]*+"""
    return not re.search(_AND, start_of_first) and not re.match(rf"{closing}(?:&&|and\b|-a\b)", after)


def _operator(before: str, after: str) -> str | None:
    """Return '==' or '!=' if the name between two texts is compared, however the language writes that."""
    for operator, written in _OPERATORS.items():
        if re.search(rf"""{written}\s*+["'`]?\Z""", before) or re.match(rf"""["'`]?\s*+{written}""", after):
            return operator
    return None

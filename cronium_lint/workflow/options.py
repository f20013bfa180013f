"""The values of annotations' options, with a guess at what a wrong one was meant to be."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from cronium_lint.base.errors import InvalidValue
from cronium_lint.base.text import closest, quoted
from cronium_lint.model.options import (
    INPUT_PREFIX,
    OPTION_NAMES,
    SWITCHES,
    OptionValue,
    likely_meant,
    read_option,
)
from cronium_lint.model.rules import ignorable_rules
from cronium_lint.schedule.days_off import check_regions, parse_days_off
from cronium_lint.schedule.zones import canonical_zone
from cronium_lint.workflow.annotation import Annotation, Option
from cronium_lint.workflow.inputs import read_input
from cronium_lint.workflow.problem import Problem
from cronium_lint.workflow.source import Source, Span
from cronium_lint.workflow.triggers import Input


@dataclass
class GivenOptions:
    """The valid options of some annotations, by name, and the problems with the others."""

    values: dict[str, OptionValue] = field(default_factory=dict)
    spans: dict[str, Span] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    def add(self, name: str, value: OptionValue, span: Span) -> None:
        if name not in self.values:
            self.values[name] = value
        elif self.values[name] != value:
            message = f"{quoted(name)} is given twice, with different values"
            self.problems.append(Problem("invalid-option", span, message, "keep one of them"))
        self.spans[name] = span


def read_options(
    annotations: Iterable[Annotation], declared: Mapping[str, Input], source: Source
) -> GivenOptions:
    """Read the options of these annotations as one set."""
    given = GivenOptions()
    for annotation in annotations:
        last_valid = None
        follows_error = False
        for option in annotation.options:
            try:
                name, value = _read_value(option, declared)
            except InvalidValue as error:
                # A bare word after an error is the rest of the same mistake, as in 'deadline=5 min'.
                if option.value or not follows_error:
                    given.problems.append(_to_problem(error, option, last_valid, declared, source))
                follows_error = True
                continue
            last_valid = option
            follows_error = False
            if name != "ignore":  # it is for the linter, and no part of an entry
                given.add(name, value, option.span)
    return given


def _read_value(option: Option, declared: Mapping[str, Input]) -> tuple[str, OptionValue]:
    """Return the option's canonical name and its value. Raises InvalidValue."""
    if option.value:
        text = option.value.text
    else:
        _check_needs_no_value(option.name)
        text = "true"

    if option.name.startswith(INPUT_PREFIX):
        input_name, value = read_input(option.name.removeprefix(INPUT_PREFIX), text, declared)
        return INPUT_PREFIX + input_name, value
    if option.name == "ignore":
        return option.name, ",".join(ignorable_rules(text))
    if option.name == "except":
        check_regions(parse_days_off(text))
    return option.name, read_option(option.name, text)


def _check_needs_no_value(word: str) -> None:
    """Raise InvalidValue if a word without '=' is an option that needs a value, or is NAME:VALUE."""
    if word in SWITCHES:
        return
    name, colon, _ = word.partition(":")
    if name not in OPTION_NAMES and not word.startswith(INPUT_PREFIX):
        return  # reported as an unknown option
    example = name if name in SWITCHES else f"{name}=VALUE"
    fix = f"write {quoted(example)}"
    if colon:
        raise InvalidValue("options take '=', not ':'", fix)
    raise InvalidValue(f"{quoted(name)} needs a value", fix)


def _to_problem(
    error: InvalidValue,
    option: Option,
    last_valid: Option | None,
    declared: Mapping[str, Input],
    source: Source,
) -> Problem:
    if option.name.startswith(INPUT_PREFIX):
        return Problem("invalid-input", option.span, error.message, error.fix)
    if option.name in OPTION_NAMES and option.value and option.value.text:
        return Problem("invalid-option", option.value.span, error.message, error.fix)

    name_before_colon = option.name.partition(":")[0]
    if name_before_colon in OPTION_NAMES:
        advice = None
    elif option.value:
        advice = _advise_on_unknown_name(option, source[option.span], declared)
    else:
        advice = _advise_on_stray_word(option, source[option.span], last_valid)
    return Problem("invalid-option", option.span, error.message, advice or error.fix)


def _advise_on_unknown_name(option: Option, written: str, declared: Mapping[str, Input]) -> str | None:
    if any(name.lower() == option.name for name in declared):
        return f"did you mean {quoted(INPUT_PREFIX + written)}?"
    return None


def _advise_on_stray_word(option: Option, written: str, last_valid: Option | None) -> str | None:
    try:
        return f"did you mean 'timezone={canonical_zone(written)}'?"
    except InvalidValue:
        pass
    if closest(likely_meant(option.name), OPTION_NAMES):
        return None  # the error already suggests that option
    if last_valid and last_valid.value:
        return "put a value with spaces in quotes, and a '#' before a remark"
    return "write options as NAME=VALUE, and put a '#' before a remark"

"""Days off, which `except` gives: public holidays, dates and ranges of dates.

The holidays package is imported on use, because loading it takes about as long as the rest of a lint.
"""

import re
from collections.abc import Mapping
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from cronium_lint.base.errors import InvalidValue
from cronium_lint.base.text import closest, listed, quoted, shorten
from cronium_lint.schedule.calendar import parse_date

NO_DAYS_OFF = "none"  # the value of `except` that overrides a wider one

_MOST_ITEMS = 200
_MOST_LISTED_DAYS = 1000
_LONGEST_HINT = 300
_REGION = r"(?a)(?P<country>[A-Za-z]{2})(?:-(?P<subdivision>\w{1,30}))?"  # compiled on use
_ADVICE = "list countries, regions, dates and ranges, as in except=JP,DE-BY,2027-12-24,2027-12-29..2028-01-03"


class Region(NamedTuple):
    """A country, or a part of one, by its ISO 3166 code in upper case."""

    country: str
    subdivision: str = ""

    def __str__(self) -> str:
        if self.subdivision:
            return f"{self.country}-{self.subdivision}"
        return self.country


class DateRange(NamedTuple):
    """Some days in a row, with both ends included. It may be a single day."""

    first: date
    last: date

    @property
    def length(self) -> int:
        return (self.last - self.first).days + 1

    def __str__(self) -> str:
        if self.first == self.last:
            return str(self.first)
        return f"{self.first}..{self.last}"


class DaysOff(NamedTuple):
    """The local days on which a schedule's runs are skipped."""

    regions: tuple[Region, ...]
    ranges: tuple[DateRange, ...]

    def reason_for(self, day: date) -> str | None:
        """Return why a day is off, in words, or None if it isn't."""
        for dates in self.ranges:
            if dates.first <= day <= dates.last:
                return f"except= lists {dates}"
        for region in self.regions:
            name = _public_holidays(region, day.year).get(day)
            if name:
                return f"{day} is a public holiday in {region}: {name}"
        return None

    def __str__(self) -> str:
        return ",".join(str(item) for item in (*self.regions, *self.ranges))


@lru_cache(maxsize=1024)
def parse_days_off(text: str) -> DaysOff | None:
    """Parse the value of `except`. Raises InvalidValue. Whether its regions exist is for `check_regions`."""
    if text.lower() == NO_DAYS_OFF:
        return None
    items = dict.fromkeys(item.strip() for item in text.split(","))
    if len(items) > _MOST_ITEMS:
        message = f"except has {len(items):,} items, and the limit is {_MOST_ITEMS}"
        raise InvalidValue(message, "join dates into ranges, and remove those that have passed")

    regions = []
    ranges = []
    for item in items:
        if not item:
            raise InvalidValue("a country or date is missing from the list", _ADVICE)
        if item[0].isdigit():
            ranges.append(_parse_range(item))
        else:
            regions.append(_parse_region(item))
    if sum(dates.length for dates in ranges) > _MOST_LISTED_DAYS:
        fix = "check its years, and remove what has passed; for a long break, use end= and a line with start="
        raise InvalidValue(f"except lists more than {_MOST_LISTED_DAYS:,} days", fix)
    return DaysOff(tuple(regions), tuple(ranges))


def check_regions(days_off: DaysOff | None) -> None:
    """Raise InvalidValue for a region that the holidays package doesn't know.

    This is apart from parsing, so that a ledger still opens after the package has dropped a region.
    """
    if days_off is None:
        return
    for region in days_off.regions:
        _library_code(region)


def _parse_range(item: str) -> DateRange:
    first_text, dots, last_text = item.partition("..")
    first = parse_date(first_text.strip())
    if not dots:
        return DateRange(first, first)
    last = parse_date(last_text.strip())
    if last < first:
        raise InvalidValue(f"the range {quoted(item)} runs backwards", "swap its ends, or correct the year")
    return DateRange(first, last)


def _parse_region(item: str) -> Region:
    match = re.fullmatch(_REGION, item)
    if match is None:
        raise InvalidValue(f"{quoted(item)} is neither a country's code nor a date", _advice_on(item))
    subdivision = match["subdivision"] or ""
    return Region(match["country"].upper(), subdivision.upper())


def _advice_on(word: str) -> str:
    """Return what to write for a word that may be a weekday, a country's name or its three-letter code."""
    if re.fullmatch(r"(?i)weekends?|sat|sun|mon|tue|wed|thu|fri|\w+day", word):
        return "leave weekdays out in the cron's last field, as in '0 8 * * MON-FRI'"

    from holidays.registry import COUNTRIES

    codes = {}
    for name, code, *other_names in COUNTRIES.values():
        for known_name in (name, *other_names):
            codes[known_name] = code
    name_meant = closest(word, codes)
    if name_meant:
        return f"did you mean '{codes[name_meant]}'?"
    return _ADVICE


@lru_cache(maxsize=1024)
def _library_code(region: Region) -> str | None:
    """Return the region's subdivision as the package spells it, if it has one. Raises InvalidValue."""
    from holidays import country_holidays

    try:
        country = country_holidays(region.country)
    except NotImplementedError:
        fix = "use a country's two-letter ISO 3166 code, such as US, GB or JP"
        raise InvalidValue(f"{quoted(region.country)} is not a country with known holidays", fix) from None
    if not region.subdivision:
        return None

    # A value in an annotation has no blanks.
    codes = {code.upper().replace(" ", "_"): code for code in country.subdivisions}
    if region.subdivision in codes:
        return codes[region.subdivision]
    fix = f"write {region.country} alone"
    if codes:
        fix += f", or add one of {shorten(listed(codes, 'or'), _LONGEST_HINT)}"
    raise InvalidValue(f"{quoted(str(region))} is not a region with known holidays", fix)


@lru_cache(maxsize=4096)
def _public_holidays(region: Region, year: int) -> Mapping[date, str]:
    """Return the names of a year's holidays. A region that the package no longer knows has none."""
    from holidays import country_holidays

    try:
        subdivision = _library_code(region)
    except InvalidValue:
        return {}
    return dict(country_holidays(region.country, subdivision, years=year, language="en_US"))

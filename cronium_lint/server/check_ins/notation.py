"""A schedule in the notation that check-in services read: portable cron, and other names for its zone."""

from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise

from cronium_lint.base.errors import InvalidValue
from cronium_lint.schedule.cron import Cron
from cronium_lint.schedule.words import spell_nth_weekday
from cronium_lint.schedule.zones import canonical_zone

_FEWEST_VALUES_FOR_A_STEP = 4

# Rails calls these zones by their city, with spaces for underscores.
_RAILS_CITIES = {
    "Africa": "Cairo Casablanca Harare Monrovia Nairobi",
    "America": "Argentina/Buenos_Aires Bogota Caracas Chihuahua La_Paz Lima Mazatlan Mexico_City Monterrey "
    "Montevideo Puerto_Rico Santiago Tijuana",
    "Asia": "Almaty Baghdad Baku Bangkok Dhaka Hong_Kong Irkutsk Jakarta Jerusalem Kabul Kamchatka Karachi "
    "Kathmandu Kolkata Krasnoyarsk Kuala_Lumpur Kuwait Magadan Muscat Novosibirsk Rangoon Riyadh Seoul "
    "Singapore Srednekolymsk Taipei Tashkent Tbilisi Tehran Tokyo Ulaanbaatar Urumqi Vladivostok Yakutsk "
    "Yerevan",
    "Atlantic": "Azores",
    "Australia": "Adelaide Brisbane Darwin Hobart Melbourne Perth Sydney",
    "Europe": "Amsterdam Athens Belgrade Berlin Bratislava Brussels Bucharest Budapest Copenhagen Dublin "
    "Helsinki Istanbul Kaliningrad Kyiv Lisbon Ljubljana London Madrid Minsk Moscow Paris Prague Riga Rome "
    "Samara Sarajevo Skopje Sofia Stockholm Tallinn Vienna Vilnius Volgograd Warsaw Zagreb Zurich",
    "Pacific": "Auckland Fiji Guam Port_Moresby",
}
_OTHER_RAILS_NAMES = {
    "Africa/Algiers": "West Central Africa",
    "Africa/Johannesburg": "Pretoria",
    "America/Chicago": "Central Time (US & Canada)",
    "America/Denver": "Mountain Time (US & Canada)",
    "America/Guatemala": "Central America",
    "America/Guyana": "Georgetown",
    "America/Halifax": "Atlantic Time (Canada)",
    "America/Indiana/Indianapolis": "Indiana (East)",
    "America/Juneau": "Alaska",
    "America/Los_Angeles": "Pacific Time (US & Canada)",
    "America/New_York": "Eastern Time (US & Canada)",
    "America/Nuuk": "Greenland",
    "America/Phoenix": "Arizona",
    "America/Regina": "Saskatchewan",
    "America/Sao_Paulo": "Brasilia",
    "America/St_Johns": "Newfoundland",
    "Asia/Colombo": "Sri Jayawardenepura",
    "Asia/Shanghai": "Beijing",
    "Asia/Yekaterinburg": "Ekaterinburg",
    "Atlantic/Cape_Verde": "Cape Verde Is.",
    "Atlantic/South_Georgia": "Mid-Atlantic",
    "Etc/GMT": "UTC",
    "Etc/GMT+12": "International Date Line West",
    "Pacific/Apia": "Samoa",
    "Pacific/Chatham": "Chatham Is.",
    "Pacific/Fakaofo": "Tokelau Is.",
    "Pacific/Guadalcanal": "Solomon Is.",
    "Pacific/Honolulu": "Hawaii",
    "Pacific/Majuro": "Marshall Is.",
    "Pacific/Midway": "Midway Island",
    "Pacific/Noumea": "New Caledonia",
    "Pacific/Pago_Pago": "American Samoa",
    "Pacific/Tongatapu": "Nuku'alofa",
    "UTC": "UTC",
}


@lru_cache(maxsize=16384)  # a large registry repeats the same few expressions
def portable_cron(cron: Cron) -> str:
    """Return the expression in syntax that every parser reads alike, as far as it knows L and #."""
    minute, hour, day, month, weekday = cron.fields
    fields = [
        _portable_field(minute, cron.minutes, allowed=range(60)),
        _portable_field(hour, cron.hours, allowed=range(24)),
        _portable_field(day, cron.days, allowed=range(1, 32)),
        _portable_field(month, cron.months, allowed=range(1, 13)),
        _portable_weekdays(weekday, cron),
    ]
    return " ".join(fields)


def _portable_weekdays(written: str, cron: Cron) -> str:
    if not cron.nth_weekdays:
        return _portable_field(written, cron.weekdays, allowed=range(7))
    nth_weekdays = [spell_nth_weekday(nth_weekday) for nth_weekday in cron.nth_weekdays]
    return ",".join([*_list_items(cron.weekdays), *nth_weekdays])


def _portable_field(written: str, values: Sequence[int], allowed: range) -> str:
    if not values:
        return "L"
    if not written.startswith("*"):
        return ",".join(_list_items(values))

    # The leading star stays: it decides what happens when the clocks change.
    first_item, _, _ = written.partition(",")
    _, _, written_step = first_item.partition("/")
    step = int(written_step or "1")
    star = "*"
    if step != 1:
        star = f"*/{step}"
    other_values = [value for value in values if value not in allowed[::step]]
    return ",".join([star, *_list_items(other_values)])


def _list_items(values: Sequence[int]) -> list[str]:
    """Return sorted values as the items of a cron list, such as 5, 1-3 or 5-50/15."""
    steps = {later - earlier for earlier, later in pairwise(values)}
    if len(values) >= _FEWEST_VALUES_FOR_A_STEP and len(steps) == 1:
        step = steps.pop()
        if step > 1:
            return [f"{values[0]}-{values[-1]}/{step}"]

    items = []
    for run in _consecutive_runs(values):
        if len(run) == 1:
            items.append(str(run[0]))
        else:
            items.append(f"{run[0]}-{run[-1]}")
    return items


def _consecutive_runs(values: Sequence[int]) -> list[list[int]]:
    runs: list[list[int]] = []
    previous = None
    for value in values:
        if previous != value - 1:
            runs.append([])
        runs[-1].append(value)
        previous = value
    return runs


@cache
def rails_name(zone: str) -> str | None:
    """Return the name that Ruby on Rails has for an IANA zone or one of its aliases, if it has one."""
    names = _rails_names()
    if zone in names:
        return names[zone]
    for known_zone, name in names.items():
        if is_same_zone(zone, known_zone):
            return name
    return None


def _rails_names() -> dict[str, str]:
    """Return all of Rails' names, by IANA zone."""
    names = {}
    for area, cities in _RAILS_CITIES.items():
        for city in cities.split():
            _, _, last_part = city.rpartition("/")
            names[f"{area}/{city}"] = last_part.replace("_", " ")
    names.update(_OTHER_RAILS_NAMES)
    return names


def is_same_zone(first: str, second: str) -> bool:
    """Return whether two names are the same zone or aliases. It isn't enough that they agree this year."""
    if first == second:
        return True
    rules = _zone_rules(first)
    return rules is not None and rules == _zone_rules(second)


@cache
def _zone_rules(zone: str) -> bytes | None:
    """Return the zone's file in the time zone database, or None if there is no such zone."""
    try:
        name = canonical_zone(zone)
    except InvalidValue:
        return None
    return (files("tzdata") / "zoneinfo" / name).read_bytes()

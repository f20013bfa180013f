"""Other names for a time zone: its IANA aliases, and the one that Rails gives it."""

from functools import cache
from importlib.resources import files

from cronium_lint.base.errors import InvalidValue
from cronium_lint.schedule.zones import canonical_zone

# Rails calls these by their city, with spaces for underscores.
_CITIES = {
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
_RAILS = {
    f"{area}/{city}": city.rpartition("/")[2].replace("_", " ")
    for area, cities in _CITIES.items()
    for city in cities.split()
} | {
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


@cache
def _rules(zone: str) -> bytes | None:
    try:
        return (files("tzdata") / "zoneinfo" / canonical_zone(zone)).read_bytes()
    except InvalidValue:
        return None


def is_same_zone(first: str, second: str) -> bool:
    """True of aliases, but not of two zones that merely agree this year."""
    return first == second or (_rules(first) is not None and _rules(first) == _rules(second))


@cache
def rails_name(zone: str) -> str | None:
    return _RAILS.get(zone) or next(
        (name for known, name in _RAILS.items() if is_same_zone(zone, known)), None
    )

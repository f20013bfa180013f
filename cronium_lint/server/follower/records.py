"""What a registry says of each repository, with the last good form in place of what can't be used."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from cronium_lint.base.errors import InvalidValue
from cronium_lint.base.text import listed, printable, quoted, shorten
from cronium_lint.registry.document import Document, Workflows, read_record, record_id
from cronium_lint.server.model.job import record_from_json, record_to_json


@dataclass(frozen=True, slots=True)
class RegistryRecord:
    name: str
    id: int | None
    text: str


def read_claims(
    document: Document, in_force: Mapping[str, str]
) -> tuple[dict[str, RegistryRecord], dict[str, str]]:
    """The claims by their names in lower case, as in `in_force`, and the faults by printable names."""
    records, spellings = document["repositories"], defaultdict(list)
    for name in records:
        spellings[name.lower()].append(name)
    claims, faults = {}, {}
    for key, (name, *twins) in spellings.items():
        try:
            if twins:
                raise InvalidValue(
                    f"it is also listed as {quoted(twins[0], 200)}", "sync the repository, which leaves one"
                )
            claims[key], fault = _read_claim(name, records[name], in_force.get(key))
        except InvalidValue as error:
            fault = str(error)
            if key in in_force:
                claims[key] = RegistryRecord(name, None, in_force[key])
        if fault:
            faults[printable(shorten(name, 200))] = printable(fault)
    return claims, faults


def _read_claim(name: str, record: object, in_force: str | None) -> tuple[RegistryRecord, str]:
    workflows, unusable = read_record(name, record)
    workflows |= last_good(in_force, unusable)
    fault = listed(f"{file}: {why}" for file, why in list(unusable.items())[:5]) if unusable else ""
    return RegistryRecord(name, record_id(record), record_to_json(record_id(record), workflows)), fault


def last_good(listing: str | None, files: Collection[str]) -> Workflows:
    return {file: each for file, each in workflows_in(listing).items() if file in files} if files else {}


def workflows_in(listing: str | None) -> Workflows:
    return record_from_json(listing)[1] if listing else {}


def wrong_id(claim: RegistryRecord | None, actual: int) -> str:
    """Empty unless the entry was written for another repository that had this name."""
    if claim is None or claim.id in (None, actual):
        return ""
    # A sync that doesn't know the id keeps the one that is listed, so the entry has to go first.
    return (
        f"its entry is for repository {claim.id}, but that name now belongs to {actual}. "
        f"If {claim.id} was renamed, its jobs don't run until you sync it under its new name. "
        f"For this name, run 'cronium sync --remove {claim.name}', and then sync it"
    )

"""Works out what each column of a table is, from its name and from `demos.columns`."""

import re

from r2d2.config.columns import ONE_COLUMN, ROLES, Columns
from r2d2.data.codec import BadValue
from r2d2.errors import nearest

Places = dict[str, list[int]]  # Of each role's columns, among the table's.

_NEEDED = ("reward", "action", "observation")
_SHOWN_NAMES = 12
_PART = re.compile(r"(.*?)(?:[ _\[]?\d+\]?|[./].+)")  # As in obs_3, obs[3] and obs.goal.
_NEXT = re.compile(r"next[ _.]?(.+)|(.+?)[ _.]next")


def plain(name: str) -> str:
    return " ".join(name.casefold().split())


def assign(names: list[str], mapped: Columns) -> Places:
    """Unless some columns are named as the observation, it is all that have no other role."""
    places = {role: [_place(names, name, role) for name in own] for role, own in mapped.items()}
    taken = {place for own in places.values() for place in own}
    free = {place: plain(name) for place, name in enumerate(names) if name and place not in taken}
    known = {plain(name) for name in names}
    later = {_before(name): place for place, name in free.items() if _before(name) in known}
    by_name = {role: _named_as(role, free) for role in ROLES}
    by_name["observation"] = [x for x in by_name["observation"] if x not in later.values()]
    if not by_name["observation"]:
        others = {*later.values(), *(place for own in by_name.values() for place in own)}
        by_name["observation"] = [place for place in free if place not in others]
    places = by_name | places
    if "next_observation" not in mapped:
        places["next_observation"] = _next_of(names, places, later)
    _check(names, places)
    return places


def describe(names: list[str], places: Places) -> str:
    used = {place for own in places.values() for place in own}
    unread = [place for place in range(len(names)) if place not in used]
    shown = {role: places[role] for role in ROLES} | {"not read": unread}
    return "; ".join(
        f"{role}: {listed([names[place] for place in own])}" for role, own in shown.items() if own
    )


def listed(names: list[str]) -> str:
    text = ", ".join(name or "(no name)" for name in names[:_SHOWN_NAMES])
    return f"{text}, … ({len(names):,} in all)" if len(names) > _SHOWN_NAMES else text


def _place(names: list[str], wanted: str, role: str) -> int:
    for place, name in enumerate(names):
        if plain(name) == plain(wanted):
            return place
    raise BadValue(
        f"it has no column {wanted!r}, which demos.columns.{role} names. {nearest(wanted, names)} "
        f"Its first row has {listed(names)}"
    )


def _named_as(role: str, names: dict[int, str]) -> list[int]:
    """Numbered columns go by their numbers, as a tool may have put obs_10 before obs_2."""
    places = [place for place, name in names.items() if _is_named(name, role)]
    if len({re.sub(r"\d+", "", names[place]) for place in places}) == 1:
        places.sort(key=lambda place: [int(n) for n in re.findall(r"\d+", names[place])])
    return places


def _is_named(name: str, role: str) -> bool:
    usual = (role, *ROLES[role])
    part = _PART.fullmatch(name)
    return name.replace(" ", "_") in usual or bool(part and part[1] in usual)


def _before(name: str) -> str | None:
    """The column of which this one would be the next value."""
    found = _NEXT.fullmatch(name)
    return (found[1] or found[2]) if found else None


def _next_of(names: list[str], places: Places, later: dict[str | None, int]) -> list[int]:
    """In the observation's order. Those of a part of it alone are of no use."""
    named = places["next_observation"]
    if len(named) == len(places["observation"]) == 1:
        return named
    later = later | {_before(plain(names[place])): place for place in named}
    seen = [plain(names[place]) for place in places["observation"]]
    return [later[name] for name in seen] if all(name in later for name in seen) else []


def _check(names: list[str], places: Places) -> None:
    for role in _NEEDED:
        if not places[role]:
            raise BadValue(
                f"no column is the {role}. Its first row, which must name the columns, has "
                f"{listed(names)}. Remove any title above the names, or set "
                f"demos.columns.{role}=NAME"
            )
    folded = [plain(name) for name in names]
    for place in (place for own in places.values() for place in own):
        if folded.count(folded[place]) > 1:
            raise BadValue(f"several columns are named {names[place]!r}. Rename or remove one")
    for role in ONE_COLUMN:
        if len(places[role]) > 1:
            raise BadValue(
                f"{listed([names[place] for place in places[role]])} could each be the {role}. "
                f"Choose one with demos.columns.{role}=NAME"
            )

"""The page of features, made from their table."""

from collections.abc import Iterator

from r2d2.config.agents import BUILT_IN
from r2d2.config.features import FEATURES, SEQUENCES, Feature, Form

_INTRODUCTION = """\
# What goes with what

A feature either applies, or its run is refused before it starts, with the reason and the fix.
`r2d2 configs --features` prints this page.

[What a simulator must give](simulators.md#batches) says which batches can reset one
stream. A run with `env.tasks` has the form of its tasks. In offline training, the features of a
simulator apply to the one that evaluates, which must allow them too.
"""


def page() -> str:
    return "\n".join(_lines()) + "\n"


def _lines() -> Iterator[str]:
    yield _INTRODUCTION
    yield f"| feature | {' | '.join(Form)} | agents |"
    yield "|---" * (len(Form) + 2) + "|"
    for feature in FEATURES:
        name = feature.key if feature.key == SEQUENCES else f"`{feature.key}`"
        cells = ["refused" if form in feature.forms else "yes" for form in Form]
        yield f"| {name} | {' | '.join(cells)} | {_agents(feature)} |"


def _agents(feature: Feature) -> str:
    able = [name for name, (kind, _) in BUILT_IN.items() if feature.agents(kind(name=name))]
    return "all" if len(able) == len(BUILT_IN) else ", ".join(able)

"""The named parts of an agent's networks, and what `init.parts` and `init.freeze` mean by them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from r2d2.agents.agent import Agent
from r2d2.errors import InputError, nearest
from r2d2.networks.network import Network
from r2d2.networks.parts import Weights, weights_of
from r2d2.networks.reader import REWARDS


class Part(NamedTuple):
    layer: Any
    weights: Weights  # By the names that a checkpoint has for them.
    network: Network | None  # None for a bare layer that the agent added.
    own_name: str  # In that network.

    @property
    def is_normalizer(self) -> bool:
        """Of an input, as gains are too. That of the rewards goes with the task."""
        normalizers = self.network.read.parts if self.network else {}
        return not self.own_name.endswith(REWARDS) and self.own_name in normalizers


def parts_of(networks: dict[str, Any]) -> dict[str, Part]:
    """The network named "" is the model. Those of the others have its name in front."""
    found = {}
    for name, network in networks.items():
        if not isinstance(network, Network):
            weights = {f"agent.{k}": weight for k, weight in weights_of({name: network}).items()}
            found[name] = Part(network, weights, None, name)
            continue
        stored, weights = f"agent.{name}/" if name else "weights.", network.weights
        for own, layer in network.parts.items():
            held = {stored + k: x for k, x in weights.items() if k.rpartition("/")[0] == own}
            if held:
                found[f"{name}.{own}" if name else own] = Part(layer, held, network, own)
    return found


def trained_parts(agent: Agent) -> dict[str, Part]:
    return parts_of({"": agent.model} | agent.networks)


def select(parts: dict[str, Part], names: Sequence[str], key: str) -> list[str]:
    """The parts with these names or under them, and the normalizers of the inputs they read."""
    aliases: dict[str, list[str]] = {}
    for name, part in parts.items():
        prefix = name.removesuffix(part.own_name)
        for alias, members in (part.network.part_groups() if part.network else {}).items():
            aliases.setdefault(prefix + alias, []).extend([name] * (part.own_name in members))
    chosen: set[str] = set()
    for wanted in names:
        found = aliases.get(wanted) or [x for x in parts if f"{x}.".startswith(f"{wanted}.")]
        if not found:
            known = list(dict.fromkeys([*filter(aliases.get, aliases), *parts]))
            raise InputError(
                f"{key}: the network has no part {wanted!r}. It has {', '.join(known)}. "
                f"{nearest(wanted, known)}"
            )
        chosen.update(found)
    readers = [parts[name] for name in chosen]
    fed = [x.network for x in readers if x.network and x.network.reads_inputs(x.own_name)]
    return [k for k, x in parts.items() if k in chosen or (x.is_normalizer and x.network in fed)]

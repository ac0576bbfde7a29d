"""Turns the config that an earlier release stored into one of today's, which acts the same."""

from typing import Any

from r2d2.config.agent_base import AgentSettings
from r2d2.config.environment import FORMAT
from r2d2.config.off_policy import NAFSettings, R2D2Settings, SACSettings
from r2d2.config.on_policy import ActorCriticSettings, ImpalaSettings, PPOSettings
from r2d2.config.variables import escaped

# How a run acted before each of these keys existed, by the agents that have the key.
_BEFORE_THE_KEY: dict[type[AgentSettings], dict[str, Any]] = {
    AgentSettings: {
        "actors.device": "cpu",
        "actors.stagger": False,
        "actors.transport": "ray",
        "curiosity.at_first": 0.0,
        "env.item_scores": False,
        "env.max_choices": 65_536,
        "env.normalize_images": False,
        "env.normalize_rewards": False,
        "env.terminal_on_life_loss": False,
        "goals.relabel": 0.0,
        "learner.widen_at": [],
        "network.gains_from": None,
        "network.grid_torso": "conv",
        "network.late_norm": True,
        "network.layer_norm": False,
        "network.skip": False,
        "optimizer.average": 0.0,
        "optimizer.momentum": 0.9,
        "optimizer.target_kl": 0.0,
        "replay.newest_of": 1,
    },
    ActorCriticSettings: {"agent.gaussian_entropy": 1.0, "agent.least_advantage": 0.0},
    ImpalaSettings: {"agent.clip": None, "agent.joint_actions": False, "agent.whole_ratio": False},
    PPOSettings: {"agent.joint_actions": False},
    R2D2Settings: {
        "agent.epsilon_period": None,
        "agent.joint_actions": False,
        "agent.normalize_values": False,
        "agent.trace_decay": 1.0,
        "agent.widening": 0.0,
    },
    NAFSettings: {"agent.normalize_values": False},
    SACSettings: {
        "agent.direct_inputs": False,
        "agent.epsilon": 0.0,
        "agent.excess_entropy": False,
        "agent.normalize_values": False,
        "agent.trace_decay": 1.0,
    },
}


def earlier_values(agent: type[AgentSettings]) -> dict[str, Any]:
    """What stands for each key that a stored config may lack, where today's default would not."""
    tables = [table for kind, table in _BEFORE_THE_KEY.items() if issubclass(agent, kind)]
    return {key: value for table in tables for key, value in table.items()}


def migrated(tree: dict[str, Any], new_run: bool = False) -> dict[str, Any]:
    """A `new_run` only takes the old one's settings, and goes by today's rules."""
    if "format" not in tree:
        tree = _from_format_2(tree, new_run)
    return _from_format_3(tree, new_run) if tree["format"] == 3 else tree


def _from_format_3(tree: dict[str, Any], new_run: bool) -> dict[str, Any]:
    env = tree.setdefault("env", {})
    goals = tree.get("goals", {})
    # For a new run too, which would otherwise mix its settings with today's defaults for Atari.
    env |= {"frame_size": 84, "terminal_on_life_loss": False}
    if tree.get("agent", {}).get("name") in ("r2d2", "r2d3"):
        tree["agent"].setdefault("widening", 0.0)
    if not new_run:
        env["exempt"] = [*env.get("exempt", []), "contract"]
    if goals.get("relabel") == 4:  # The default, which applied only where there were goals.
        goals["relabel"] = None
    return tree | {"format": FORMAT}


def _from_format_2(tree: dict[str, Any], new_run: bool) -> dict[str, Any]:
    tree = {"format": 3} | escaped(tree)  # `${NAME}` was plain text.
    env = tree.setdefault("env", {})
    optimizer = tree.get("optimizer", {})
    # Format 1 lacks these three keys.
    found_masks = env.pop("find_masks", False)
    had_stateful_wrappers = env.pop("stateful_wrappers", True)
    reading = env.pop("reading", 1)
    exempt = ["more_masks"]
    if not found_masks:
        exempt.append("masks")
    if had_stateful_wrappers:
        exempt.append("wrappers")
    if not new_run:
        env |= {"format": reading, "exempt": exempt}
    if optimizer.get("decay") == 1:  # It could not train.
        optimizer["decay"] = None
    return tree

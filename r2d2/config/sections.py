"""The parts of a config that networks and policies are built from."""

from dataclasses import dataclass
from typing import Any

from r2d2.config.environment import EnvSettings
from r2d2.config.model import NetworkSettings, OptimizerSettings


@dataclass(frozen=True)
class NetworkConfig:
    """The `config` that the constructors of agents and networks get."""

    seed: int
    env: EnvSettings
    network: NetworkSettings
    precision: str
    stored_state: bool


@dataclass(frozen=True)
class PolicyConfig:
    networks: NetworkConfig
    agent: Any
    optimizer: OptimizerSettings
    filter: Any
    replay: Any
    auxiliary: Any
    curiosity: Any
    terms: list[Any]
    freeze: list[str]
    constraints: list[str]

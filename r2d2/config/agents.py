"""The built-in agents by name. Their code loads only when needed, so a config loads quickly."""

from typing import Any

from r2d2.config.agent_base import AgentSettings
from r2d2.config.off_policy import (
    CloningSettings,
    IQLSettings,
    MemeSettings,
    NAFSettings,
    R2D2Settings,
    R2D3Settings,
    SACSettings,
)
from r2d2.config.on_policy import A2CSettings, CasaSettings, ImpalaSettings, PPOSettings
from r2d2.user_code.imports import import_object

BUILT_IN: dict[str, tuple[type[AgentSettings], str]] = {
    "impala": (ImpalaSettings, "r2d2.agents.impala:Impala"),
    "r2d2": (R2D2Settings, "r2d2.agents.r2d2:R2D2"),
    "r2d3": (R2D3Settings, "r2d2.agents.r2d2:R2D2"),
    "meme": (MemeSettings, "r2d2.agents.meme:Meme"),
    "ppo": (PPOSettings, "r2d2.agents.ppo:PPO"),
    "a2c": (A2CSettings, "r2d2.agents.impala:Impala"),
    "casa": (CasaSettings, "r2d2.agents.casa:Casa"),
    "naf": (NAFSettings, "r2d2.agents.naf:NAF"),
    "sac": (SACSettings, "r2d2.agents.sac:SAC"),
    "iql": (IQLSettings, "r2d2.agents.iql:IQL"),
    "bc": (CloningSettings, "r2d2.agents.cloning:Cloning"),
}


def final_discount(discount: Any) -> float:
    """Of an agent's setting, which may be absent or a schedule, live or as it is stored."""
    if isinstance(discount, dict):
        return discount["end"]
    return 0.99 if discount is None else getattr(discount, "end", discount)


def agent_class(name: str) -> Any:
    """Imports the agent, and TensorFlow with it."""
    return import_object(BUILT_IN[name][1] if name in BUILT_IN else name)

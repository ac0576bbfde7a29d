"""What R2D2 gets on an Atari game, in place of its defaults for vectors."""

from r2d2.config.defaults import Table
from r2d2.config.hardware import Hardware
from r2d2.config.settings import Config

_ANYWHERE: Table = {
    "agent.target_every": 30,
    # One step's action matters little, so the largest of many noisy values is mostly noise.
    "agent.widening": 0.8,
    "replay.alpha": 0.5,
    "replay.min_fill": 10_000,
    # An episode has thousands of steps.
    "eval.every": 5000,
    "eval.episodes": 10,
}

# An update must be cheap enough to be frequent.
_ON_A_CPU: Table = {
    "sequence.burn_in": 0,
    "sequence.length": 8,
    "network.previous_action": False,
    "network.previous_reward": False,
    "actors.total_envs": 16,
    "learner.publish_every": 4,
    "replay.ratio": 6,
}
_SMALL_FRAMES: Table = {"env.frame_size": 42, "env.frame_stack": 2, "network.torso": "tiny"}
_SMALL_TORSOS = "auto", "tiny", "small"

_ON_A_GPU: Table = {
    "network.core_size": 512,
    "network.head_size": 512,
    "replay.capacity": 1_000_000,
}


def for_atari(stated: Config, hardware: Hardware) -> Table:
    if not (stated.agent.fits_atari and stated.env.names_atari):
        return {}
    # Recordings do not say where a life was lost, and all data must agree on what a value is.
    anywhere = _ANYWHERE | {"env.terminal_on_life_loss": not _has_recordings(stated)}
    if hardware.trains_on_gpu(stated):
        return anywhere | _ON_A_GPU
    if _needs_usual_frames(stated):
        return anywhere | _ON_A_CPU
    return anywhere | _ON_A_CPU | _SMALL_FRAMES


def _has_recordings(stated: Config) -> bool:
    return bool(stated.demos.path or stated.replay.prefill)


def _needs_usual_frames(stated: Config) -> bool:
    """Recordings, the papers' torsos and a user's own network are made for 84 × 84."""
    own_network = stated.network.own_code or stated.network.torso not in _SMALL_TORSOS
    return bool(_has_recordings(stated) or own_network)

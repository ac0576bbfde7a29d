"""How fast recorded Pong frames get to a staged batch, from an actor and from replay."""

import argparse
import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import r2d2
from r2d2.config.load import load_config
from r2d2.ranks.group import Group
from r2d2.run.assembly.placement import place
from r2d2.run.start.resume import Origin

SECONDS = 3
COMMON = {
    "env.id": f"{Path(__file__).with_name('recorded_pong.py')}:RecordedPong-v0",
    "env.kwargs": None,
    "env.native": True,
    # Segments get the three earlier rows that stacking four frames needs, and actors stack none.
    "env.reward_smoothing": 4,
    "network": {"torso": "mlp", "hidden": [], "core": "none", "head_size": 0},
    "agent.name": f"{__file__}:NoModel",
    "actors.count": 1,
}
REPLAY = {
    "mix.fresh": 0,
    "learner.batch_size": 64,
    "sequence": {"burn_in": 40, "length": 80, "stride": 40},
    "replay": {"capacity": 100_000, "min_fill": 50_000, "ratio": 1e9, "save": False},
}


class NoModel(r2d2.Agent):
    """It acts at random, so no network is left in the actors' graph. It is never trained."""

    def act(self, outputs, mask, noise):
        policy = r2d2.Distribution(self.env, noise.gumbel[:, 0] * 0, mask)
        action = policy.sample(noise)
        return action, {"log_prob": policy.log_prob(action)}

    def loss(self, batch, prepared):
        return r2d2.Loss(batch.reward, batch.reward, {})


def rates(settings: dict[str, Any]) -> Iterator[tuple[float, float]]:
    """Batches a second, and the steps in them."""
    from r2d2.run.assembly.assemble import assemble

    config, group = load_config(COMMON | settings), Group()
    with contextlib.ExitStack() as stack:
        placement = place(config, group, 0, stack)
        parts = assemble(config, group, placement, lambda _: None, 0, Origin(), stack, print)

        def one() -> None:
            while not ((ticket := parts.learner.feed.next(1)) and ticket.staged):
                pass
            parts.learner.trainer.first.stager.unstage()
            parts.learner.feed.mixer.update(ticket.keys, ticket.sources, 1.0 + ticket.keys % 7)

        for _ in range(30):
            one()
        for _ in range(3):
            began, batches = time.perf_counter(), 0
            while (seconds := time.perf_counter() - began) < SECONDS:
                one()
                batches += 1
            rate = batches / seconds
            yield rate, rate * config.learner.batch_size * config.sequence.length


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", choices=["actor", "replay"])
    parser.add_argument("--envs", type=int, default=128, help="of the one actor")
    options = parser.parse_args()
    chosen = {"actors.envs": options.envs} if options.path == "actor" else REPLAY
    for batches, steps in rates(chosen):
        print(f"{batches:.1f} batches and {steps:,.0f} steps a second")

"""Keeps the normalizers of an agent's networks at the statistics of their inputs."""

from collections.abc import Callable
from typing import Any

from r2d2.data.batch import Batch
from r2d2.networks.network import Network
from r2d2.networks.normalizer import Moments
from r2d2.terms.term import Addition, Forward, Term


class Normalization(Term):
    """The normalizers are weights of their networks, as actors need them."""

    def loss(self, batch: Batch, forward: Forward) -> Addition:
        networks = self._networks().items()
        return Addition(statistics={k: x.read.moments(batch.sequence) for k, x in networks})

    def absorb(self, statistics: dict[str, dict[str, Moments]]) -> None:
        for name, network in self._networks().items():
            for part, normalizer in network.read.normalizers.items():
                if normalizer.trainable:  # Not frozen.
                    normalizer.update(statistics[name][part])

    def prime(self, batch: Batch, total: Callable[[Any], Any]) -> None:
        for network in self._networks().values():
            network.read.prime(batch.sequence, total)

    def _networks(self) -> dict[str, Network]:
        networks = {"model": self.agent.model} | self.agent.networks
        return {name: x for name, x in networks.items() if isinstance(x, Network)}

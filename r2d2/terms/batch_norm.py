"""Moves the statistics that layers keep themselves, as batch normalization does."""

from typing import Any

import tensorflow as tf

from r2d2.data.batch import Batch
from r2d2.terms.term import Addition, Forward, Term


class BatchNorm(Term):
    """They move by the mean over ranks, and only in an update that is applied."""

    absorbs_every_pass = True

    def loss(self, batch: Batch, forward: Forward) -> Addition:
        drift = {name: record.drift for name, record in forward.records.items() if record.drift}
        return Addition(statistics={"ranks": tf.ones([]), "drift": drift} if drift else None)

    def absorb(self, statistics: dict[str, Any]) -> None:
        networks = {"model": self.agent.model} | self.agent.networks
        for network, drift in statistics["drift"].items():
            weights = networks[network].weights
            for name, total in drift.items():
                weights[name].assign_add(total / statistics["ranks"])

"""The secret that the ranks of a run know each other by, and the signatures on their messages."""

import hmac
import os
from collections.abc import Sequence

from r2d2.cluster.ray_token import make_token, token_path
from r2d2.errors import RunError

VARIABLE = "R2D2_SECRET"  # `r2d2 horovodrun` and launch/slurm.sh make a new one for each launch.
_TAG_BYTES = 32


def run_secret() -> bytes:
    """Under any other launcher, it is the user's token for Ray, which all hosts must then have."""
    if secret := os.environ.get(VARIABLE) or os.environ.get("RAY_AUTH_TOKEN"):
        return secret.encode()
    make_token()
    return token_path().read_bytes().strip()


def derived(secret: bytes, *purpose: bytes) -> bytes:
    return hmac.digest(secret, b"".join(purpose), "sha256")


class Signer:
    """A signature holds for one message of one rank of one launch, so none can be used again."""

    def __init__(self, secret: bytes, nonces: Sequence[bytes]) -> None:
        self._key, self._round = derived(secret, b"messages", *nonces), 0

    def next_round(self) -> None:
        self._round += 1

    def signed(self, rank: int, data: bytes) -> bytes:
        return self._tag(rank, data) + data

    def holds(self, rank: int, message: bytes) -> bool:
        return hmac.compare_digest(message[:_TAG_BYTES], self._tag(rank, message[_TAG_BYTES:]))

    def opened(self, rank: int, message: bytes) -> bytes:
        if not self.holds(rank, message):
            raise RunError(f"A message from rank {rank} was changed on its way. Check the network.")
        return message[_TAG_BYTES:]

    def _tag(self, rank: int, data: bytes) -> bytes:
        return derived(self._key, f"{self._round} {rank} ".encode(), data)

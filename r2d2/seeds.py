"""Independent random streams from the run's one seed."""

import zlib

import numpy as np


def derive(seed: int, purpose: str, *indices: int) -> int:
    """A 31-bit seed, which every simulator takes, for one purpose of one part."""
    sequence = np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()), *indices))
    return int(sequence.generate_state(1)[0] >> 1)

"""Independent random number generators, derived from one seed."""

import hashlib

import numpy as np


def derive_rng(seed: int, *purpose: str | int) -> np.random.Generator:
    """Return a generator that depends only on `seed` and `purpose`, and not on any earlier draw.

    `purpose` is hashed into the generator's state, so renaming one of its strings changes the results for every seed.
    """
    digest = hashlib.blake2b(repr((int(seed), *map(str, purpose))).encode(), digest_size=16).digest()
    return np.random.default_rng(int.from_bytes(digest))

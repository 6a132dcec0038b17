"""Random numbers that depend on the seed and the step, never on what was drawn before."""

import hashlib
from collections import Counter

import numpy as np


def keyed_generator(seed: int, key: str) -> np.random.Generator:
    digest = hashlib.blake2b(f"{seed}/{key}".encode(), digest_size=16).digest()
    return np.random.default_rng(int.from_bytes(digest))


class Draws:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self._step = ""
        self._uses: Counter[str] = Counter()

    def begin_step(self, key: str) -> None:
        self._step = key
        self._uses.clear()

    def next_key(self, purpose: str) -> str:
        """A second use within a step, such as a retake, gets another key."""
        self._uses[purpose] += 1
        return f"{self._step}/{purpose}/{self._uses[purpose]}"

    def generator(self, purpose: str) -> np.random.Generator:
        return keyed_generator(self.seed, self.next_key(purpose))

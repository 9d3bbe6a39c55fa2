"""Random seeds that do not depend on the order of execution."""

import hashlib


def derive_seed(*parts: object) -> int:
    """A 63-bit seed from the hash of `repr(parts)`, independent of any generator's state."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:8]) >> 1

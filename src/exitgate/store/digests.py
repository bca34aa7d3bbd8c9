"""Keyed digests: a plain hash of a phone number is reversed in seconds."""

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC


class Digests:
    """HMAC-SHA256 under one key, which is set up once: that is most of the cost of a short one."""

    def __init__(self, key: bytes) -> None:
        self._keyed = HMAC(key, SHA256())

    def of(self, message: bytes) -> str:
        digest = self._keyed.copy()
        digest.update(message)
        return digest.finalize().hex()

    def name(self, *parts: str | bytes) -> str:
        """Each part goes with its length, so that no two lists of parts read the same."""
        encoded = [p.encode("utf-8", "surrogatepass") if isinstance(p, str) else p for p in parts]
        return self.of(b"".join([b"%d:%s" % (len(data), data) for data in encoded]))[:32]

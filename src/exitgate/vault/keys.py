"""The master key, and the one cipher that everything stored goes through."""

import os
import secrets
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from exitgate.errors import ConfigError

MIN_KEY_LENGTH = 32
_FORMAT = b"\x01"


class Cipher:
    """AES-GCM. `context` ties a value to its row, so that rows cannot be swapped."""

    def __init__(self, key: bytes) -> None:
        self._aead = AESGCM(key)

    def seal(self, data: bytes, context: str) -> bytes:
        nonce = os.urandom(12)
        return _FORMAT + nonce + self._aead.encrypt(nonce, data, context.encode())

    def open(self, sealed: bytes, context: str) -> bytes | None:
        """None if another key sealed it, or it was changed."""
        try:
            return self._aead.decrypt(sealed[1:13], memoryview(sealed)[13:], context.encode())
        except InvalidTag, ValueError:
            return None


def master_cipher(secret: str) -> Cipher:
    if len(secret) < MIN_KEY_LENGTH:
        raise ConfigError(
            f"A master key has at least {MIN_KEY_LENGTH} random characters. "
            "Make one with: exitgate key new"
        )
    return Cipher(HKDF(SHA256(), 32, None, b"exitgate master key 1").derive(secret.encode()))


def new_secret() -> str:
    return secrets.token_urlsafe(32)


class MasterKey:
    """`EXITGATE_KEY`, else a file. While a rotation is under way the file holds both keys."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.from_environment = os.environ.get("EXITGATE_KEY", "").strip()

    def __str__(self) -> str:
        return "EXITGATE_KEY" if self.from_environment else f"the key file {self.path}"

    def secrets(self) -> list[str]:
        if self.from_environment:
            return [self.from_environment]
        try:
            return self.path.read_text("utf-8-sig", "replace").split()
        except FileNotFoundError:
            return []
        except OSError as error:
            raise ConfigError(f"Cannot read {self}: {error.strerror}.") from None

    def save(self, keys: Sequence[str], *, replace: bool) -> None:
        """Write the file whole, for its owner alone. Without `replace`, an existing one wins."""
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.path.parent) as folder:
                draft = Path(folder, "key")
                with open(os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
                    file.write("".join(f"{key}\n" for key in keys))
                    file.flush()
                    os.fsync(file.fileno())
                with suppress(FileExistsError):
                    (os.replace if replace else os.link)(draft, self.path)
            _sync_folder(self.path.parent)
        except OSError as error:
            raise ConfigError(f"Cannot write {self}: {error.strerror}.") from None


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)

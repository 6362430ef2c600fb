"""The secret from which a sanitiser's mapping and clock shift follow."""

import hmac
import re
import secrets
from codecs import BOM_UTF8
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from reedbed._core.errors import InputError
from reedbed._io.inputs import PathLike, open_input
from reedbed._io.outputs import Destination, claim
from reedbed.traffic._sanitizer.ciphers import CryptoPan

KEY_BYTES = 32
LONGEST_KEY_FILE = 256
YEAR_US = 365 * 86_400 * 1_000_000
# Forward, because devices with no clock start at 1970 and pcap cannot go before that.
LEAST_SHIFT_US, MOST_SHIFT_US = YEAR_US, 8 * YEAR_US


@dataclass(frozen=True)
class Key:
    """Thirty-two secret bytes. They are also the Crypto-PAn key, as other tools take it."""

    secret: bytes = field(repr=False)

    def __post_init__(self) -> None:
        if len(self.secret) != KEY_BYTES:
            raise InputError(f"the key has {len(self.secret)} bytes", f"Give {KEY_BYTES}")

    @classmethod
    def fresh(cls) -> Self:
        """A random key, of those under which Crypto-PAn turns no host into a multicast group."""
        while True:
            secret = secrets.token_bytes(KEY_BYTES)
            if CryptoPan(secret)(b"\xff") == b"\xff":
                return cls(secret)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read 64 hexadecimal digits, or 32 raw bytes that are not half of those."""
        with open_input(path) as stream:
            content = stream.read(LONGEST_KEY_FILE)
        digits = b"".join(content.removeprefix(BOM_UTF8).split())
        if not re.fullmatch(rb"[0-9a-fA-F]*", digits):
            if len(content) == KEY_BYTES:
                return cls(content)
        elif len(digits) == 2 * KEY_BYTES:
            return cls(bytes.fromhex(digits))
        elif digits:
            cause = f"it is not a key: it has {len(digits)} hexadecimal digits, not {2 * KEY_BYTES}"
            raise InputError(cause, "Restore the whole key", Path(path))
        fix = "Give a file of 64 hexadecimal digits, or a new name to have a key made"
        raise InputError("it is not a key", fix, Path(path))

    @classmethod
    def at(cls, path: Path | None) -> tuple[Self, bool]:
        """The key in this file, or a fresh one; and whether it is yet to be saved there."""
        if path and path.exists():
            return cls.load(path), False
        return cls.fresh(), bool(path and claim(path, private=True))

    def create(self, path: Path) -> None:
        """Unless another run has made one since."""
        self.save(claim(path, private=True))

    def save(self, destination: Destination) -> None:
        with destination.open() as stream:
            stream.write(f"{self.secret.hex()}\n".encode())

    def derive(self, purpose: bytes) -> bytes:
        """Thirty-two bytes that tell nothing about those for any other purpose."""
        return hmac.digest(self.secret, purpose, "sha256")

    def generator(self, *purpose: object) -> np.random.Generator:
        """The same draws whenever the key and the purpose are the same."""
        return np.random.default_rng(int.from_bytes(self.derive(repr(purpose).encode())))

    @property
    def clock_shift(self) -> int:
        """In nanoseconds, though whole microseconds, so that any pcap keeps its gaps exactly."""
        return self._shift(b"clock")

    @property
    def unset_clock_shift(self) -> int:
        """For times that anyone can guess. Moved by `clock_shift`, they would give it away."""
        return self._shift(b"unset clock")

    def _shift(self, purpose: bytes) -> int:
        drawn = int.from_bytes(self.derive(purpose))
        return 1000 * (LEAST_SHIFT_US + drawn % (MOST_SHIFT_US - LEAST_SHIFT_US))

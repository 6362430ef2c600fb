"""Two published constructions on AES that turn numbers into numbers of the same width."""

import threading

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

BLOCK_BYTES, BLOCK_BITS = 16, 128
FF1_ROUNDS = 10


class Aes:
    """The bare block cipher, safe to share between threads."""

    def __init__(self, key: bytes) -> None:
        self._encryptor = Cipher(algorithms.AES(key), modes.ECB()).encryptor()
        self._lock = threading.Lock()

    def encrypt(self, blocks: bytes) -> bytes:
        with self._lock:
            return self._encryptor.update(blocks)


class Ff1:
    """Format-preserving encryption (NIST SP 800-38G) of numbers with `digits` digits.

    The tweak, a round's number and half of the digits must fit in one block.
    """

    def __init__(self, aes: Aes, digits: int, tweak: bytes, radix: int = 2) -> None:
        left_digits = digits // 2
        self.size = radix**digits
        self._aes = aes
        self._moduli: tuple[int, int] = (radix**left_digits, radix ** (digits - left_digits))
        half_bytes = ((self._moduli[1] - 1).bit_length() + 7) // 8
        self._output_bytes = 4 * ((half_bytes + 3) // 4) + 4
        self._round_shift = 8 * half_bytes
        parameters = bytes([1, 2, 1, *radix.to_bytes(3), FF1_ROUNDS, left_digits])
        first_block = parameters + digits.to_bytes(4) + len(tweak).to_bytes(4)
        chained = int.from_bytes(aes.encrypt(first_block))
        self._second_block = chained ^ int.from_bytes(tweak.ljust(BLOCK_BYTES, b"\0"))

    def _mask(self, round_number: int, half: int) -> int:
        block = self._second_block ^ round_number << self._round_shift ^ half
        return int.from_bytes(self._aes.encrypt(block.to_bytes(BLOCK_BYTES))[: self._output_bytes])

    def encrypt(self, number: int) -> int:
        left, right = divmod(number, self._moduli[1])
        for step in range(FF1_ROUNDS):
            left, right = right, (left + self._mask(step, right)) % self._moduli[step % 2]
        return left * self._moduli[1] + right

    def decrypt(self, number: int) -> int:
        left, right = divmod(number, self._moduli[1])
        for step in reversed(range(FF1_ROUNDS)):
            left, right = (right - self._mask(step, left)) % self._moduli[step % 2], left
        return left * self._moduli[1] + right


class CryptoPan:
    """Crypto-PAn: addresses that share a prefix get pseudonyms that share one as long."""

    def __init__(self, key: bytes) -> None:
        self._aes = Aes(key[:BLOCK_BYTES])
        self._pad = int.from_bytes(self._aes.encrypt(key[BLOCK_BYTES:]))

    def __call__(self, address: bytes) -> bytes:
        bits = 8 * len(address)
        difference = int.from_bytes(address.ljust(BLOCK_BYTES, b"\0")) ^ self._pad
        padded_prefixes = (
            (self._pad ^ difference >> rest << rest).to_bytes(BLOCK_BYTES)
            for rest in range(BLOCK_BITS, BLOCK_BITS - bits, -1)
        )
        flips = 0
        for first_byte in self._aes.encrypt(b"".join(padded_prefixes))[::BLOCK_BYTES]:
            flips = flips << 1 | first_byte >> 7
        return (int.from_bytes(address) ^ flips).to_bytes(len(address))

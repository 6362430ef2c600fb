"""Random processes from which simulated quantities are built."""

import numpy as np

from reedbed._core.kernels import kernel
from reedbed._simulate.faults import log_uniform
from reedbed.sensors._method import Values


@kernel
def lag(signal: Values, memory: float) -> Values:
    """A first-order response that forgets over `memory` readings."""
    response, level, rate = np.empty_like(signal), signal[0], 1 - np.exp(-1 / memory)
    for index in range(len(signal)):
        level += rate * (signal[index] - level)
        response[index] = level
    return response


def standard(signal: Values) -> Values:
    scaled: Values = (signal - signal.mean()) / (signal.std() + 1e-12)
    return scaled


class Sampler:
    """Makes random numbers, and random signals of one length."""

    def __init__(self, rng: np.random.Generator, length: int) -> None:
        self.rng, self.length = rng, length
        self.index = np.arange(length)

    def between(self, low: float, high: float) -> float:
        return log_uniform(self.rng, low, high)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def sometimes(self, probability: float, low: float, high: float) -> float:
        return self.between(low, high) if self.chance(probability) else 0.0

    def noise(self, tails: float = 0.0) -> Values:
        """White noise; `tails` from 0, Gaussian, to 1, very heavy."""
        white = self.rng.standard_normal(self.length)
        return white * np.exp(tails * (self.rng.standard_normal(self.length) - tails / 2))

    def red_noise(self, memory: float, tails: float = 0.0) -> Values:
        shocks = self.noise(tails)
        shocks[0] /= np.sqrt(2 * memory + 1)
        return standard(lag(shocks, memory))

    def modulation(self, memory: float, strength: float) -> Values:
        """A positive factor that drifts about 1: calm spells and wild ones."""
        return np.exp(strength * (self.red_noise(memory) - strength / 2))

    def spells(self, dwell: float) -> np.ndarray:
        """Numbers the spells into which time is cut, each about `dwell` readings long."""
        lengths = self.rng.gamma(3, dwell / 3, int(2 * self.length / dwell) + 8)
        return np.searchsorted(lengths.cumsum() - self.rng.random() * lengths[0], self.index)

    def events(self, every: float, rise: float, decay: float) -> Values:
        """Surges of about unit height that die away."""
        starts = self.rng.random(self.length) < 1 / every
        starts[0] = False
        kicks = starts * self.rng.exponential(size=self.length)
        return lag(lag(kicks, decay), rise) * (decay + rise)

    def wave(self, period: float) -> Values:
        """A sine, a triangle or a rounded square, whose pace varies a little."""
        phase = np.cumsum(self.modulation(3 * period, self.between(0.005, 0.2))) / period
        sine = np.sin(2 * np.pi * (phase + self.rng.random()))
        shapes = (sine, np.arcsin(sine), lag(np.sign(sine), period * self.between(0.05, 0.5)))
        return standard(shapes[self.rng.integers(len(shapes))])

    def warped(self, signal: Values, strength: float) -> Values:
        """The same course at an uneven pace, with lulls in which next to nothing happens."""
        progress = self.modulation(self.between(100, 1000), strength).cumsum()
        return self.delayed(signal, self.index - progress * self.length / progress[-1])

    def delayed(self, signal: Values, readings: Values) -> Values:
        return np.asarray(np.interp(self.index - readings, self.index, signal))

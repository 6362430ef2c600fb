"""One area's model and state, around the compiled detector."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reedbed._core.arrays import rows_by_code
from reedbed.sensors._area_context.detector import (
    DEVICE,
    GRAIN,
    KIND,
    Detections,
    Learnt,
    Running,
    detect,
)
from reedbed.sensors._method import NEVER, Arrays, Batch, Codes, Judgement

NOT_ASSUMED = -1
NO_AREA = -1  # The area of a series that has none, and its context.


class Names(NamedTuple):
    kinds: NDArray[np.str_]
    modes: NDArray[np.str_]
    """By kind and mode."""
    contexts: NDArray[np.str_]


class Settings(NamedTuple):
    length: int
    run_length: int
    assumed: int = NOT_ASSUMED


@dataclass
class Area:
    names: Names
    settings: Settings
    learnt: Learnt
    running: Running

    @classmethod
    def empty(cls, names: Names, settings: Settings, learnt: Learnt, kinds: Codes) -> Area:
        """An area with devices of these kinds, none of which has reported yet."""
        return cls(names, settings, learnt, _empty_state(settings, learnt, kinds))

    def rewind(self) -> None:
        self.running = _empty_state(self.settings, self.learnt, self.running.devices["kind"])

    def add_devices(self, kinds: Codes) -> None:
        old, new = self.running, _empty_state(self.settings, self.learnt, kinds)
        self.running = old._replace(
            devices=np.concatenate([old.devices, new.devices]),
            blocks=np.concatenate([old.blocks, new.blocks]),
            windows=np.concatenate([old.windows, new.windows]),
        )

    def _detect(self, batch: Batch) -> Detections:
        return detect(self.learnt, self.running, batch, self.settings.length, self.settings.assumed)

    def warm_up(self, history: Batch, false_alarm_rate: float | None) -> None:
        found = self._detect(history)
        if false_alarm_rate is None:
            return
        tested = np.isfinite(found.expected)
        probability = found.probability[tested]
        kind_of = self.running.devices["kind"][history.series[tested]]
        for kind, rows in enumerate(rows_by_code(kind_of, len(self.learnt.kinds))):
            if len(rows):
                # Never 0: a window that holds an unseen pair is improbable at any rate.
                quantile = np.quantile(probability[rows], false_alarm_rate, method="lower")
                self.learnt.kinds["threshold"][kind] = max(quantile, GRAIN)

    def judge(self, batch: Batch) -> Judgement:
        """A score above a half is an anomaly. Contexts are rows of this area's table."""
        found = self._detect(batch)
        threshold = self.learnt.kinds["threshold"][self.running.devices["kind"]][batch.series]
        score = (threshold / (threshold + found.probability)).astype(np.float32)
        margin = np.full_like(score, np.nan)
        return Judgement(found.flag, found.reason, score, found.expected, found.context, margin)

    def arrays(self) -> Arrays:
        names = {f"names.{field}": array for field, array in self.names._asdict().items()}
        settings = {"settings": np.array(self.settings, np.int64)}
        return names | settings | self.learnt._asdict() | self.running._asdict()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Area:
        area = cls(
            Names(*(arrays[f"names.{field}"] for field in Names._fields)),
            Settings(*arrays["settings"].tolist()),
            Learnt(*(arrays[field] for field in Learnt._fields)),
            Running(*(arrays[field] for field in Running._fields)),
        )
        if not (area._has_its_shapes() and area._points_within_itself()):
            raise ValueError("the arrays of an area do not fit each other")
        return area

    # The detector checks no bounds, so what comes from a file is checked here.
    def _has_its_shapes(self) -> bool:
        kinds, gaps, blocks, _, modes = self.learnt.pairs.shape
        contexts, devices = len(self.names.contexts), len(self.running.devices)
        layout = {
            "kinds": (KIND, (kinds,)),
            "pairs": (np.float32, (kinds, gaps, blocks, blocks, modes)),
            "squares": (np.float64, (kinds, modes)),
            "familiar": (np.bool_, (kinds, blocks)),
            "following": (np.float64, (kinds, modes, blocks + 1)),
            "table": (np.int32, (contexts, kinds)),
            "devices": (DEVICE, (devices,)),
            "blocks": (np.int16, (devices, _ring_size(self.settings.length, gaps))),
            "windows": (np.float64, (devices, self.settings.run_length)),
            "counts": (np.int32, (kinds, gaps, blocks, blocks)),
            "products": (np.float64, (kinds, modes)),
            "sums": (np.int64, (kinds, 2)),
        }
        arrays = self.arrays()
        return len(self.names.kinds) == kinds and all(
            (arrays[field].dtype, arrays[field].shape) == wanted for field, wanted in layout.items()
        )

    def _points_within_itself(self) -> bool:
        kinds, gaps, blocks, _, modes = self.learnt.pairs.shape
        length, run_length, assumed = self.settings
        bounds = [
            (self.learnt.table, 0, modes),
            (self.running.devices["kind"], 0, kinds),
            (self.running.devices["seen"], 0, 2**62),
            (self.running.blocks, -1, blocks),
            (np.array([gaps, blocks, length, run_length, len(self.learnt.table)]), 1, np.inf),
            (np.array(assumed), NOT_ASSUMED, len(self.learnt.table)),
            (self.learnt.kinds["high"] - self.learnt.kinds["low"], 0, np.inf),
        ]
        return all(((low <= array) & (array < high)).all() for array, low, high in bounds)


def _ring_size(length: int, gaps: int) -> int:
    """Room for the latest readings, and for the pairs that end at the one that drops out."""
    return 1 << (length + gaps).bit_length()


def _empty_state(settings: Settings, learnt: Learnt, kinds: Codes) -> Running:
    devices = np.zeros(len(kinds), DEVICE)
    devices["kind"], devices["last"] = kinds, NEVER
    return Running(
        devices,
        np.zeros((len(kinds), _ring_size(settings.length, learnt.pairs.shape[1])), np.int16),
        np.zeros((len(kinds), settings.run_length)),
        np.zeros(learnt.pairs.shape[:-1], np.int32),
        np.zeros(learnt.squares.shape),
        np.zeros((len(learnt.kinds), 2), np.int64),
    )

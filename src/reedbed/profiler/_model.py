"""A trained profiler, and its file."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from reedbed._core.errors import InputError
from reedbed._io.inputs import PathLike
from reedbed._io.outputs import claim
from reedbed._io.stored import StoredFormat
from reedbed._learning.encoding import Encoding
from reedbed.profiler._classifier import ModelKind, OpenSetClassifier
from reedbed.profiler._features.windows import Recipe
from reedbed.profiler._limit import ExpectedRates

STORED = StoredFormat("profiler", 1)
RATES = "held_out_strangeness"


@dataclass(frozen=True, eq=False, repr=False)
class Profiler:
    """What `train` learns and `identify` uses.

    Attributes:
        label: The heading of the column that it predicts.
        names: The classes.
        encoding: How a table becomes features. Its `columns` are the headings that are used, and
            its `identifiers` those that were left out.
        recipe: How a capture becomes a table: the `per` and `window` of `traffic.features`. None
            if that did not make the training table.
    """

    label: str
    names: list[str]
    encoding: Encoding
    recipe: Recipe | None
    _classifier: OpenSetClassifier
    _rates: ExpectedRates | None = None  # Profilers of reedbed 0.1.0 have none.
    _routers: tuple[str, ...] = ()  # The classes that forwarded packets in training.

    def __repr__(self) -> str:
        return f"<Profiler of {len(self.names)} classes ({self.model})>"

    @property
    def model(self) -> ModelKind:
        """The kind of classifier."""
        return self._classifier.model

    def expected_rates(self, unknown_above: float = 1.0) -> dict[str, float] | None:
        """What a limit would do, to judge by holding out each training recording and class.

        Args:
            unknown_above: The strangeness above which `identify` calls a device unknown.

        Returns:
            `unknown_above`, the share of known devices that get their name (`known_named`), and the
            share of strangers that are called unknown (`strangers_unknown`). None for a profiler
            that reedbed 0.1.0 wrote.
        """
        return None if self._rates is None else self._rates.at(unknown_above)

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the profiler to an .npz file.

        Args:
            path: The file.
            force: Replace it if it exists.

        Raises:
            InputError: The file exists, or cannot be written.
        """
        metadata = {
            "label": self.label,
            "names": self.names,
            "model": self.model,
            "encoding": self.encoding.to_json(),
            "recipe": self.recipe and asdict(self.recipe),
            "routers": self._routers,
        }
        arrays = self._classifier.arrays()
        if self._rates is not None:
            arrays[RATES] = np.array([self._rates.known, self._rates.stranger])
        STORED.save(claim(path, force=force), metadata, arrays)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a profiler that `save` or `train` wrote.

        Args:
            path: The file.

        Raises:
            InputError: The file is missing, damaged, or no profiler.
        """
        metadata, arrays = STORED.load(path)
        try:
            profiler = cls(
                label=str(metadata["label"]),
                names=[str(name) for name in metadata["names"]],
                encoding=Encoding.from_json(metadata["encoding"]),
                recipe=metadata["recipe"] and Recipe(**metadata["recipe"]),
                _classifier=OpenSetClassifier.from_arrays(metadata["model"], arrays),
                _rates=_stored_rates(arrays),
                _routers=tuple(map(str, metadata.get("routers", ()))),
            )
            profiler._check_shapes()
        except KeyError, IndexError, TypeError, ValueError:
            raise InputError("the profiler is damaged", "Train it again", path) from None
        return profiler

    def _check_shapes(self) -> None:
        """Raise ValueError unless the parts fit one another."""
        row = np.zeros((1, len(self.encoding.sources)), np.float32)
        self._classifier.score(row, np.zeros(1, np.intp)).probabilities.reshape(len(self.names))


def _stored_rates(arrays: dict[str, NDArray[Any]]) -> ExpectedRates | None:
    if RATES not in arrays:
        return None
    known, stranger = arrays[RATES].astype(np.float64).reshape(2, -1)
    return ExpectedRates(known, stranger)

"""A trained profiler, and its file."""

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from reedbed._core.errors import InputError
from reedbed._io.inputs import PathLike
from reedbed._io.outputs import Destination, claim
from reedbed._io.stored import StoredFormat
from reedbed._learning.encoding import Encoding
from reedbed.profiler._classifier import ModelKind, OpenSetClassifier
from reedbed.profiler._features.windows import Recipe

STORED = StoredFormat("profiler", 1)


@dataclass(frozen=True, eq=False, repr=False)
class Profiler:
    """What `train` learns and `identify` uses.

    `recipe` says how to describe a capture, or is None if the training table was not made by
    `traffic.features`.
    """

    label: str
    names: list[str]
    encoding: Encoding
    recipe: Recipe | None
    _classifier: OpenSetClassifier

    def __repr__(self) -> str:
        return f"<Profiler of {len(self.names)} classes ({self.model})>"

    @property
    def model(self) -> ModelKind:
        """The kind of classifier."""
        return self._classifier.model

    def save(self, path: PathLike, *, force: bool = False) -> None:
        self.write(claim(path, force=force))

    def write(self, destination: Destination) -> None:
        metadata = {
            "label": self.label,
            "names": self.names,
            "model": self.model,
            "encoding": self.encoding.to_json(),
            "recipe": self.recipe and asdict(self.recipe),
        }
        STORED.save(destination, metadata, self._classifier.arrays())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        metadata, arrays = STORED.load(path)
        try:
            profiler = cls(
                label=str(metadata["label"]),
                names=[str(name) for name in metadata["names"]],
                encoding=Encoding.from_json(metadata["encoding"]),
                recipe=metadata["recipe"] and Recipe(**metadata["recipe"]),
                _classifier=OpenSetClassifier.from_arrays(metadata["model"], arrays),
            )
            profiler._check_shapes()
        except (KeyError, IndexError, TypeError, ValueError):
            raise InputError("the profiler is damaged", "Train it again", path) from None
        return profiler

    def _check_shapes(self) -> None:
        """Raise ValueError unless the parts fit one another."""
        row = np.zeros((1, len(self.encoding.sources)), np.float32)
        self._classifier.score(row, np.zeros(1, np.intp)).probabilities.reshape(len(self.names))

"""The one error that reedbed raises for input it cannot use."""

from dataclasses import dataclass
from os import PathLike


@dataclass(eq=False)
class InputError(ValueError):
    """Something is wrong with a file, a table or an option, and the user can put it right.

    Parameters are named in backticks, as a Python caller writes them: `start`, `force=True`,
    `Layout.time` or `Dialect(decimal=",")`. The command prints its own flags in their place.

    Attributes:
        cause: What is wrong.
        fix: What to do about it.
        path: The file, if one is at fault.
        place: Where in it, such as "row 212".

    Example:
        >>> print(InputError("the file is empty", "Export it again", path="cellar.csv"))
        cellar.csv: the file is empty. Export it again.
    """

    cause: str
    fix: str
    path: str | PathLike[str] | None = None
    place: str | None = None

    def __post_init__(self) -> None:
        self.args = (self.cause, self.fix, self.path, self.place)  # Survives pickling.

    def __str__(self) -> str:
        where = ", ".join(str(part) for part in (self.path, self.place) if part)
        fix = self.fix if self.fix.endswith((".", "?")) else f"{self.fix}."
        message = f"{self.cause.removesuffix('.')}. {fix}"
        return f"{where}: {message}" if where else message

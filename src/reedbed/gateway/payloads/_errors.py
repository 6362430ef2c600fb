"""The failure of one message, which stops nothing else."""

from reedbed.gateway import _limits as limits


class UnreadableError(ValueError):
    """A message cannot be read. The text is the cause, as published on the rejects topic."""


def check_length(name: str) -> None:
    if len(name) > limits.NAME_LENGTH:
        raise UnreadableError(f"a name is over {limits.NAME_LENGTH} characters long")


def excerpt(found: object, length: int = 40) -> str:
    """Quote a piece of a payload, however long, in a cause."""
    text = found if isinstance(found, str) else repr(found)
    return f'"{text[:length]}{"..." * (len(text) > length)}"'

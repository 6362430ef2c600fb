"""Numbers and lists as people write them, for summaries and reports."""

from collections.abc import Iterable
from datetime import datetime


def readable(text: str) -> str:
    r"""A file's name need not be UTF-8, and what is written must be.

    >>> print(readable("caf\udce9.csv"))
    caf\udce9.csv
    """
    return text.encode(errors="backslashreplace").decode()


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """
    >>> counted(1, "row"), counted(1200, "class", "classes")
    ('1 row', '1,200 classes')
    """
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Iterable[object], most: int = 8) -> str:
    """
    >>> listed("abc"), listed("abcde", most=2)
    ('a, b and c', 'a, b and 3 more')
    """
    words = [str(item) for item in items]
    if len(words) > most + 1:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def quoted(names: Iterable[object], most: int = 8) -> str:
    return listed((f'"{name}"' for name in names), most)


def duration(seconds: float) -> str:
    """
    >>> duration(0.25), duration(90), duration(7200), duration(604800)
    ('0.25 s', '90 s', '2 h', '7 days')
    """
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{round(seconds / length, 1):,g} {unit}"
    return f"{seconds:.3g} s"


def cell_text(value: object) -> str:
    """A cell of a table that is shown to a person.

    >>> [cell_text(value) for value in (None, True, 12000, 0.123456, 1234.5, ["a", "b"])]
    ['', 'yes', '12,000', '0.1235', '1,234', 'a, b']
    """
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
        case datetime():
            return value.isoformat(" ", "seconds")
        case list():
            return ", ".join(map(cell_text, value))
    return str(value)

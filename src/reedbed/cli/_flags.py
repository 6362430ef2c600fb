"""The library's messages name parameters, in backticks. The command names its flags instead."""

import re
import shlex
from collections.abc import Mapping

PARAMETER = re.compile(r"`(?:(?P<holder>\w+)[.(])?(?P<name>\w+)(?:=(?P<value>[^`]+?))?\)?`")


def with_flags(message: str, flags: Mapping[str, str]) -> str:
    """Respell the parameters that `flags` knows, whose keys are those of the command's function.

    >>> flags = {"force": "--force", "personas": "--as", "dialect_sheet": "--sheet"}
    >>> with_flags('`force=True`, `personas`, `Dialect(sheet="May 2")`, `other`', flags)
    "--force, --as, --sheet 'May 2', `other`"
    """

    def respell(found: re.Match[str]) -> str:
        holder, name, value = found.groups()
        flag = flags.get(f"{holder}_{name}".lower()) or flags.get(name)
        if flag is None:
            return found[0]
        if value in (None, "True"):
            return flag
        return " ".join([flag, shlex.quote(value.strip('"'))])

    return PARAMETER.sub(respell, message)

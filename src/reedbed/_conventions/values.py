"""Words that stand where a number is expected. They are matched in lower case."""

MISSING_WORDS = frozenset(
    {
        *("", "-", "--", "---", "–", "—", "?", ".", "\\n", "<na>", "n.a.", "n/a", "na"),
        *("nan", "-nan", "nat", "nil", "none", "null"),
        *("missing", "no data", "unavailable", "undefined", "unknown"),
        *("#div/0!", "#n/a", "#name?", "#null!", "#num!", "#ref!", "#value!"),
    }
)
SWITCH_WORDS = {
    **dict.fromkeys(("on", "true", "yes", "open"), "1"),
    **dict.fromkeys(("off", "false", "no", "closed"), "0"),
}

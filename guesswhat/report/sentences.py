"""Small pieces of English grammar, for the sentences that the report puts together."""

from collections.abc import Sequence


def join_with_and(items: Sequence[str]) -> str:
    """Join the items as in a sentence: "a, b and c"."""
    if len(items) == 1:
        return items[0]
    return f"{', '.join(items[:-1])} and {items[-1]}"


def with_verb(names: Sequence[str], singular: str, plural: str) -> str:
    """Join the names, and add the form of the verb that agrees with them: "a is", or "a and b are"."""
    return f"{join_with_and(names)} {singular if len(names) == 1 else plural}"


def counted(count: int, noun: str) -> str:
    """Return the count with a noun whose plural ends in s: "1 seed", or "1,200 seeds"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"

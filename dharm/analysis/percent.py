"""Write topics' shares as percentages. The more topics, the smaller their shares."""


def decimals(topics: int) -> int:
    """Enough for two digits of the mean share of so many topics."""
    return 1 + (topics > 100) + (topics > 1000)


def percent(share: float, topics: int) -> str:
    return f"{share:.{decimals(topics)}%}"

def price(cents: int) -> str:
    """
    >>> price(1205)
    '12.05'
    """
    return f"{cents // 100}.{cents % 100}"

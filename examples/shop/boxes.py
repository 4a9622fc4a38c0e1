def boxes(items: int, size: int) -> int:
    """
    >>> boxes(7, 3), boxes(6, 3)
    (3, 2)
    """
    return items // size

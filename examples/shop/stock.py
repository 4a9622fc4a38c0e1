def enough(held: int, wanted: int) -> bool:
    """
    >>> enough(3, 3)
    True
    """
    return held > wanted

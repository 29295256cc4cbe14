def postage(grams: int, abroad: bool = False) -> int:
    """The price of a letter in cents. Abroad costs double."""
    if grams <= 0:
        raise ValueError("a letter must weigh something")
    if grams <= 20:
        cents = 110
    elif grams <= 350:
        cents = 330
    else:
        cents = 495
    if abroad:
        cents *= 2
    return cents

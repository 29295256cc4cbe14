def invoice_total(lines: list[dict], coupon: str | None = None) -> int:
    """Cents to pay. A line has "cents" and may have "count" and "kind"."""
    total = 0
    needs_shipping = False
    for line in lines:
        count = line.get("count", 1)
        if count < 1:
            raise ValueError("count must be at least 1")
        cents = line["cents"] * count
        if count >= 12:
            cents -= cents // 10
        if line.get("kind") != "download":
            needs_shipping = True
        total += cents
    if coupon == "WELCOME" and total >= 2000:
        total -= 500
    elif coupon == "FREESHIP":
        needs_shipping = False
    elif coupon is not None:
        raise ValueError("the coupon does not apply")
    if needs_shipping and total < 5000:
        total += 395
    return total

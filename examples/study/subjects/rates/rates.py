import json
from pathlib import Path
from urllib.request import urlopen


def exchange_rate(currency: str, cache: Path, offline: bool = False) -> float:
    """Euros for one unit of a currency: from the cache file, or else from the web, and then cached."""
    if len(currency) != 3 or not currency.isupper():
        raise ValueError("a currency has three capitals")
    if currency == "EUR":
        return 1.0
    known = {}
    if cache.exists():
        try:
            known = json.loads(cache.read_text())
        except json.JSONDecodeError:
            cache.unlink()
    if currency in known:
        return known[currency]
    if offline:
        raise LookupError(f"no rate for {currency} is cached")
    try:
        with urlopen(f"https://rates.invalid/{currency}", timeout=5) as response:
            rate = json.load(response)["rate"]
    except OSError as error:
        raise LookupError("the rate service cannot be reached") from error
    if rate <= 0:
        raise LookupError("the rate service sent nonsense")
    known[currency] = rate
    cache.write_text(json.dumps(known))
    return rate

def initials(name: str) -> str:
    """The first letter of each word, in capitals, or "?" for a blank name."""
    words = name.split()
    if not words:
        return "?"
    return "".join(word[0].upper() for word in words)

def compress(text: str) -> str:
    """Write each run of two or more equal characters as its length and the character."""
    parts = []
    start = 0
    for end in range(1, len(text) + 1):
        if end < len(text) and text[end] == text[start]:
            continue
        if end - start > 1:
            parts.append(str(end - start))
        parts.append(text[start])
        start = end
    return "".join(parts)

"""A token count that needs no tokenizer."""


def count_tokens(text: str) -> int:
    return (len(text) + 3) // 4

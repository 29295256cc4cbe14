def weaknesses(password: str) -> list[str]:
    """What is wrong with a password; empty for a good one."""
    found = []
    if len(password) < 10:
        found.append("short")
    if not any(char.isdigit() for char in password):
        found.append("no digit")
    if password == password.lower():
        found.append("no capital")
    if password != password.strip():
        found.append("outer space")
    return found

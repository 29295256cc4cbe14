import math


def real_roots(a: float, b: float, c: float, d: float) -> list[float]:
    """The distinct real roots of a*x**3 + b*x**2 + c*x + d, in order, to six decimals."""
    if a == 0:
        if b == 0:
            if c == 0:
                raise ValueError("the equation has no unknown")
            return [round(-d / c, 6)]
        square = c * c - 4 * b * d
        if square < 0:
            return []
        return sorted({round((-c + sign * math.sqrt(square)) / (2 * b), 6) for sign in (1, -1)})
    p = (3 * a * c - b * b) / (3 * a * a)
    q = (2 * b**3 - 9 * a * b * c + 27 * a * a * d) / (27 * a**3)
    discriminant = q * q / 4 + p**3 / 27
    if abs(discriminant) < 1e-12:
        roots = [0.0] if abs(p) < 1e-12 else [3 * q / p, -3 * q / (2 * p)]
    elif discriminant > 0:
        root = math.sqrt(discriminant)
        roots = [math.cbrt(-q / 2 + root) + math.cbrt(-q / 2 - root)]
    else:
        radius = 2 * math.sqrt(-p / 3)
        angle = math.acos(max(-1.0, min(1.0, 3 * q / (p * radius)))) / 3
        roots = [radius * math.cos(angle - 2 * math.pi * turn / 3) for turn in range(3)]
    return sorted(round(root - b / (3 * a), 6) for root in roots)

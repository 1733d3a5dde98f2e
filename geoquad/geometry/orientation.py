"""Which side of a line a point is on, in double-double where floats leave it in doubt.

After Shewchuk, "Adaptive precision floating-point arithmetic and fast robust geometric
predicates" (1997): plain floats where their error bound allows, and else twice the precision.
"""

from geoquad._jit import helper

ERROR = 3.4e-16  # of a cross product, as a share of its two terms
SPLITTER = 2.0**27 + 1  # cuts a float into halves whose products are exact

Point = tuple[float, float]


@helper
def _difference(a: float, b: float) -> Point:
    """`a - b`, and what rounding took from it."""
    rounded = a - b
    seen = a - rounded
    return rounded, (a - (rounded + seen)) + (seen - b)


@helper
def _product(a: Point, b: Point) -> Point:
    """The same for the product of two such numbers."""
    a_high, b_high = SPLITTER * a[0], SPLITTER * b[0]
    a_high, b_high = a_high - (a_high - a[0]), b_high - (b_high - b[0])
    a_low, b_low, rounded = a[0] - a_high, b[0] - b_high, a[0] * b[0]
    lost = a_low * b_low - (rounded - a_high * b_high - a_low * b_high - a_high * b_low)
    return rounded, lost + (a[0] * b[1] + a[1] * b[0] + a[1] * b[1])


@helper
def orientation(p: Point, q: Point, r: Point) -> float:
    """Twice a triangle's area: positive if `r` is left of the line from `p` to `q`, 0 if on it."""
    left, right = (q[0] - p[0]) * (r[1] - p[1]), (q[1] - p[1]) * (r[0] - p[0])
    if abs(left - right) > ERROR * (abs(left) + abs(right)):
        return left - right
    a = _product(_difference(q[0], p[0]), _difference(r[1], p[1]))
    b = _product(_difference(q[1], p[1]), _difference(r[0], p[0]))
    return (a[0] - b[0]) + (a[1] - b[1])


@helper
def edges_meet(p: Point, q: Point, r: Point, s: Point) -> bool:
    """Whether two edges whose boxes meet have a place in common."""
    a, b = orientation(p, q, r), orientation(p, q, s)
    if min(a, b) > 0 or max(a, b) < 0:
        return False
    a, b = orientation(r, s, p), orientation(r, s, q)
    return not (min(a, b) > 0 or max(a, b) < 0)

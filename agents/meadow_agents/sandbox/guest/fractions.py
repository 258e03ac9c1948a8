"""Exact fractions.

The sandbox calls a class's arithmetic, but not its ordering, truth or formatting. Code that
imports this module is rewritten to call the helpers at the end for those.
"""

import math
from decimal import Decimal
from typing import Any

from meadow_host import nearest_fraction, read_fraction


class Fraction:
    numerator: int
    denominator: int

    def __init__(self, numerator: Any = 0, denominator: Any = 1) -> None:
        top, bottom = _ratio(numerator)
        under, over = _ratio(denominator)
        top, bottom = top * over, bottom * under
        if bottom == 0:
            raise ZeroDivisionError(f"Fraction({top}, 0)")
        common = math.gcd(top, bottom) * (1 if bottom > 0 else -1)
        self.numerator = top // common
        self.denominator = bottom // common

    def as_integer_ratio(self) -> Any:
        return (self.numerator, self.denominator)

    def is_integer(self) -> bool:
        return self.denominator == 1

    def limit_denominator(self, max_denominator: int = 1_000_000) -> Any:
        return Fraction(*nearest_fraction(self.numerator, self.denominator, max_denominator))

    def __add__(self, other: Any) -> Any:
        if _is_inexact(other):
            return float(self) + other
        top, bottom = _exact(other)
        return Fraction(self.numerator * bottom + top * self.denominator, self.denominator * bottom)

    def __mul__(self, other: Any) -> Any:
        if _is_inexact(other):
            return float(self) * other
        top, bottom = _exact(other)
        return Fraction(self.numerator * top, self.denominator * bottom)

    def __truediv__(self, other: Any) -> Any:
        return (
            float(self) / other if _is_inexact(other) else Fraction(self, Fraction(*_exact(other)))
        )

    def __floordiv__(self, other: Any) -> Any:
        return float(self) // other if _is_inexact(other) else math.floor(self / other)

    def __mod__(self, other: Any) -> Any:
        return float(self) % other if _is_inexact(other) else self - other * (self // other)

    def __pow__(self, other: Any) -> Any:
        if _is_inexact(other) or _exact(other)[1] != 1:
            return float(self) ** (other if _is_inexact(other) else float(other))
        power = int(other)
        raised = Fraction(self.numerator ** abs(power), self.denominator ** abs(power))
        return raised if power >= 0 else 1 / raised

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __divmod__(self, other: Any) -> Any:
        return (self // other, self % other)

    def __radd__(self, other: Any) -> Any:
        return self + other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __rmul__(self, other: Any) -> Any:
        return self * other

    def __rtruediv__(self, other: Any) -> Any:
        return other / float(self) if _is_inexact(other) else Fraction(*_exact(other)) / self

    def __rfloordiv__(self, other: Any) -> Any:
        return other // float(self) if _is_inexact(other) else Fraction(*_exact(other)) // self

    def __rmod__(self, other: Any) -> Any:
        return other % float(self) if _is_inexact(other) else Fraction(*_exact(other)) % self

    def __rpow__(self, other: Any) -> Any:
        if _is_inexact(other):
            return other ** float(self)
        return (
            other**self.numerator
            if self.is_integer() and self.numerator >= 0
            else Fraction(other) ** self
        )

    def __neg__(self) -> Any:
        return Fraction(-self.numerator, self.denominator)

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return Fraction(abs(self.numerator), self.denominator)

    def __float__(self) -> float:
        return self.numerator / self.denominator

    def __floor__(self) -> int:
        return self.numerator // self.denominator

    def __ceil__(self) -> int:
        return -(-self.numerator // self.denominator)

    def __trunc__(self) -> int:
        return self.__floor__() if self.numerator >= 0 else self.__ceil__()

    def __int__(self) -> int:
        return self.__trunc__()

    def __round__(self, ndigits: int | None = None) -> Any:
        if ndigits is not None:
            shift = Fraction(10) ** ndigits
            return round(self * shift) / shift
        whole, rest = divmod(self.numerator, self.denominator)
        is_up = 2 * rest > self.denominator or (2 * rest == self.denominator and whole % 2 == 1)
        return whole + 1 if is_up else whole

    def __eq__(self, other: Any) -> bool:
        return _is_finite(other) and self.as_integer_ratio() == _ratio(other)

    def __hash__(self) -> int:
        if self.denominator == 1:
            return hash(self.numerator)
        is_float = abs(self.numerator) < 2**53 and self.denominator & (self.denominator - 1) == 0
        return hash(float(self)) if is_float else hash(self.as_integer_ratio())

    def __str__(self) -> str:
        return str(self.numerator) + ("" if self.denominator == 1 else f"/{self.denominator}")

    def __repr__(self) -> str:
        return f"Fraction({self.numerator}, {self.denominator})"


def _is_inexact(value: Any) -> bool:
    return isinstance(value, (float, complex))


def _is_finite(value: Any) -> bool:
    if isinstance(value, (float, Decimal)):
        return math.isfinite(value)
    return isinstance(value, (int, Fraction))


def _exact(value: Any) -> Any:
    if not _is_finite(value):
        raise TypeError(f"a Fraction cannot be combined with {type(value).__name__}")
    return _ratio(value)


def _ratio(value: Any) -> Any:
    if isinstance(value, int):
        return (int(value), 1)
    return read_fraction(value) if isinstance(value, str) else value.as_integer_ratio()


def ordered(value: Any) -> Any:
    """A number as its continued fraction, with every other term negated: those sort exactly."""
    if isinstance(value, int):
        return (value, -math.inf)
    if isinstance(value, (list, tuple)):
        return tuple([ordered(item) for item in value])
    if not isinstance(value, (float, Decimal, Fraction)):
        return value
    if not _is_finite(value):
        return (float(value) + 0.0,)
    top, bottom = value.as_integer_ratio()
    terms: list[float] = []
    sign = 1
    while bottom:
        terms.append(sign * (top // bottom))
        top, bottom, sign = bottom, top % bottom, -sign
    return (*terms, sign * math.inf)


def compare(test: Any, left: Any, right: Any) -> Any:
    try:
        return test(left, right)
    except TypeError:
        return test(ordered(left), ordered(right))


def pick(function: Any, *values: Any, key: Any = None, **more: Any) -> Any:
    """For sorted, min and max. The slow way is taken only if there are fractions to order."""
    items = list(values[0] if len(values) == 1 else values)
    try:
        return function(items, key=key, **more)
    except TypeError:
        return function(items, key=lambda item: ordered(key(item) if key else item), **more)


def sort(items: Any, **how: Any) -> None:
    in_order = pick(sorted, items, **how)
    items.clear()
    items.extend(in_order)


def truth(value: Any) -> Any:
    return 0 if isinstance(value, Fraction) and value.numerator == 0 else value


def truths(values: Any) -> Any:
    return (truth(value) for value in values)


def testing(test: Any) -> Any:
    return truth if test is None else lambda value: truth(test(value))


def formattable(value: Any, kind: str) -> Any:
    if not isinstance(value, Fraction):
        return value
    if kind in ("f", "F"):
        return Decimal(f"{round(value * 10**80)}e-80")
    return float(value) if kind else str(value)

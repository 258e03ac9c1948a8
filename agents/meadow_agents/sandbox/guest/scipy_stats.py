"""The sandbox's `scipy.stats`. Each call goes to the real one, and its names are added below."""

from typing import Any

import meadow_host


def _plain(value: Any) -> Any:
    """Decimals and fractions become floats, and any other collection a list."""
    if value is None or isinstance(value, (str, int, float)):
        return value
    try:
        values = list(value)
    except TypeError:
        return float(value)
    if any(one is None for one in values):
        raise ValueError("the values hold None. Leave those rows out first")
    return [_plain(one) for one in values]


def _call(name: str, arguments: Any, named: Any) -> Any:
    return (name, [_plain(one) for one in arguments], {k: _plain(v) for k, v in named.items()})


def _run(first: Any, then: Any = None) -> Any:
    found = meadow_host.scipy_stats(first, then)
    return _Result(first, found["items"], found["fields"]) if isinstance(found, dict) else found


def _function(name: str) -> Any:
    return lambda *arguments, **named: _run(_call(name, arguments, named))


class _Result:
    def __init__(self, call: Any, items: Any, fields: Any) -> None:
        self._call = call
        self._items = items
        self._fields = fields
        for name, value in fields.items():
            setattr(self, name, value)

    def __iter__(self) -> Any:
        return iter(self._items)

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]

    def __repr__(self) -> str:
        return repr(self._fields)

    def confidence_interval(self, *arguments: Any, **named: Any) -> Any:
        return _run(self._call, _call("confidence_interval", arguments, named))

    def proportion_ci(self, *arguments: Any, **named: Any) -> Any:
        return _run(self._call, _call("proportion_ci", arguments, named))


class _Distribution:
    def __init__(self, name: str, frozen: Any) -> None:
        self._name = name
        self._frozen = frozen
        methods = ("pdf", "pmf", "cdf", "sf", "ppf", "isf", "interval")
        for method in (*methods, "mean", "median", "std", "var"):
            setattr(self, method, self._method(method))

    def _method(self, method: str) -> Any:
        if self._frozen is None:
            return _function(f"{self._name}.{method}")
        return lambda *arguments, **named: _run(self._frozen, _call(method, arguments, named))

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return _Distribution(self._name, _call(self._name, arguments, named))

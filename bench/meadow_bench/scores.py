"""Adding verdicts up: shares with their intervals, cost, and the difference between two runs."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import median
from typing import Any

from meadow_agents.llm.model import COUNTS
from meadow_bench.evaluate import SQL_MEASURES, Item
from meadow_bench.predictions import Prediction

_Z = 1.96


def share(count: int, total: int) -> dict[str, Any]:
    """With Wilson's 95% interval, which stays sound for few questions and near 100%."""
    if not total:
        return {"count": 0, "of": 0, "share": None, "interval": None}
    part, weight = count / total, _Z**2 / total
    middle = (part + weight / 2) / (1 + weight)
    spread = _Z * math.sqrt(part * (1 - part) / total + weight / total / 4) / (1 + weight)
    interval = [round(max(0.0, middle - spread), 4), round(min(1.0, middle + spread), 4)]
    return {"count": count, "of": total, "share": part, "interval": interval}


def summary(items: Sequence[Item]) -> dict[str, Any]:
    judged = [item for item in items if item.execution_match is not None]
    predictions = [item.prediction for item in judged if item.prediction]
    right = [item.prediction for item in judged if item.execution_match and item.prediction]
    spent = spending(predictions)
    return {
        "questions": len(items),
        "judged": len(judged),
        "left_out": dict(Counter(item.reason for item in items if item.execution_match is None)),
        "scores": _scores(judged),
        "by_tag": _grouped(judged, lambda item: item.question.tags),
        "by_database": _grouped(judged, _database),
        "by_tier": _grouped(judged, lambda item: [item.prediction.tier] if item.prediction else []),
        "swift_alone": share(sum(map(_is_swift_alone, right)), len(judged))
        if spent and any(p.tier != "baseline" for p in predictions)
        else None,
        **_trust(judged),
        "provider_failures": sum(not prediction.is_final for prediction in predictions),
        "usage": spent,
    }


def _scores(items: Sequence[Item]) -> dict[str, dict[str, Any]]:
    verdicts = {
        name: [v for item in items if (v := getattr(item, name)) is not None]
        for name in SQL_MEASURES
    }
    return {
        name: share(sum(each), len(each))
        for name, each in verdicts.items()
        if each or name == SQL_MEASURES[0]
    }


def _grouped(items: Sequence[Item], keys: Callable[[Item], Iterable[str | None]]) -> dict[str, Any]:
    groups = defaultdict(list)
    for item in items:
        for key in filter(None, keys(item)):
            groups[key].append(item)
    return {key: _scores(group) for key, group in sorted(groups.items())}


def _is_swift_alone(prediction: Prediction) -> bool:
    return prediction.tier == "swift" and "sage" not in (prediction.usage or {}).get("by_role", {})


def _database(item: Item) -> list[str]:
    return [] if item.question.files else [item.question.db_id]


def _trust(items: Sequence[Item]) -> dict[str, Any]:
    """Count the confirmed answers, and the worst outcome: those of them that are wrong."""
    known = [item for item in items if item.prediction and item.prediction.confirmed is not None]
    confirmed = [item for item in known if item.prediction and item.prediction.confirmed]
    wrong = sum(not item.is_right for item in confirmed)
    shares = {
        "confirmed": share(len(confirmed), len(known)),
        "wrong_among_confirmed": share(wrong, len(confirmed)),
        "wrong_unwarned": share(wrong, len(known)),
    }
    return shares if known else dict.fromkeys(shares)


def spending(predictions: Sequence[Prediction]) -> dict[str, Any] | None:
    usages = [prediction.usage for prediction in predictions if prediction.usage]
    if not usages:
        return None
    costs = [usage["cost"] for usage in usages]
    return {name: sum(usage[name] for usage in usages) for name in COUNTS} | {
        "cost": None if None in costs else math.fsum(costs),
        "median_seconds": median(p.seconds or 0 for p in predictions if p.usage),
    }


def comparison(first: Sequence[Item], second: Sequence[Item]) -> dict[str, Any]:
    """On the questions that both have. McNemar's exact test says how easily luck explains it."""
    both = zip(first, second, strict=True)
    pairs = [(a, b) for a, b in both if None not in (a.execution_match, b.execution_match)]
    apart = [a for a, b in pairs if a.execution_match != b.execution_match]
    only_first = [item.question.index for item in apart if item.execution_match]
    only_second = [item.question.index for item in apart if not item.execution_match]
    differing, fewer = len(apart), min(len(only_first), len(only_second))
    tail = sum(math.comb(differing, count) for count in range(fewer + 1))
    return {
        "first": summary([a for a, _ in pairs]),
        "second": summary([b for _, b in pairs]),
        "only_first": only_first,
        "only_second": only_second,
        "p_value": min(1.0, 2 * tail / 2**differing),
    }

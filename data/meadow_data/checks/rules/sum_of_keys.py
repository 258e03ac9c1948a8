"""A sum or average of ids, which measure nothing."""

from sqlglot import exp

from meadow_data.checks.finding import Outcomes, warning
from meadow_data.checks.query import Query
from meadow_data.support.words import name_words


def check(query: Query) -> Outcomes:
    for call in query.tree.find_all(exp.Sum, exp.Avg):
        if origin := query.origin(call.this):
            said = f"{origin} is an id, so {query.shown(call)} measures nothing. Use COUNT."
            yield warning(said) if name_words(origin.column.name)[-1:] == ("id",) else None

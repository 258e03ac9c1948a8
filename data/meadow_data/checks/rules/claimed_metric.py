"""Detects a figure that has the name of a defined metric, but is computed differently."""

from collections.abc import Iterator

from sqlglot import exp

from meadow_data.analysis.join_paths import MetricError, RepeatsRows
from meadow_data.analysis.measuring import Key, expression
from meadow_data.analysis.metrics import Metrics
from meadow_data.analysis.reading_off import (
    filters_of,
    reads_only_tables,
    with_table_names,
    without_formatting,
)
from meadow_data.checks.finding import Outcomes, Problem, warning
from meadow_data.checks.query import Query
from meadow_data.common.display import sensitive
from meadow_data.common.words import name_words
from meadow_data.knowledge.definitions.model import Metric
from meadow_data.query.comparing import nearly_equal
from meadow_data.sql.shapes import aggregates, conjuncts, group_keys
from meadow_data.sql.statement import tree_of
from meadow_data.summaries.numbers import rounded

_MOST_GROUPS = 5_000


def check(query: Query) -> Outcomes:
    """Yield a warning for each output whose values differ from the metric it is named after."""
    if not query.index.definitions.metrics:
        return
    for select in query.selects:
        for cell, metric in _claims(query, select):
            if reads_only_tables(query, select) and not cell.find(exp.Window):
                yield _examine(query, select, cell, metric)
            elif not all(_is_metric_name(query, c.name) for c in cell.find_all(exp.Column)):
                query.left_unexamined = True


def _claims(query: Query, select: exp.Select) -> Iterator[tuple[exp.Expr, Metric]]:
    """Yield each aggregated output that is presented as a metric, with that metric."""
    metrics = query.index.definitions.metrics
    cells = [cell for cell in select.selects if aggregates(cell)]
    for cell in cells:
        named = [metric for metric in metrics if _is_heading_of(metric, cell.alias)]
        if not cell.alias and len(cells) == 1 and select is query.tree:
            # With no alias, take the metric that the question names, if it has the same aggregate.
            asked = (metric for metric in metrics if metric.is_named_in(query.question.text))
            longest = sorted(asked, key=lambda metric: -len(metric.name))[:1]
            kind = type(aggregates(cell)[0])
            named = [m for m in longest if isinstance(tree_of(m.measure, query.dialect), kind)]
        if named:
            yield cell, named[0]


def _is_heading_of(metric: Metric, heading: str) -> bool:
    words = name_words(metric.name)
    return name_words(heading) in (words, ("total", *words), (*words, "total"))


def _is_metric_name(query: Query, name: str) -> bool:
    return any(_is_heading_of(metric, name) for metric in query.index.definitions.metrics)


def _examine(query: Query, select: exp.Select, cell: exp.Expr, metric: Metric) -> Problem | None:
    """Compute the metric for the same groups and filters, and warn of the first difference."""
    keys = group_keys(select)
    value = without_formatting(cell)
    try:
        by = [Key(f"key_{n}", with_table_names(query, key)) for n, key in enumerate(keys)]
        filters = [*filters_of(query, select), *_own_period(query, value, metric)]
        tests = [with_table_names(query, test) for test in filters]
        defined, _ = Metrics(query.index, query.reader).compute(
            [metric], by, exp.and_(*tests) if tests else None, query.dialect
        )
    except RepeatsRows as error:
        return warning(f"This is not the team's {metric.name}, which cannot be split so: {error}")
    except MetricError:
        query.left_unexamined = True
        return None
    listed = ", ".join(map(query.sql, keys))
    actual_sql = query.rows_of(select, map(query.sql, [*keys, value]))
    if keys:
        actual_sql += f" GROUP BY {listed}"
    expected_sql = query.sql(defined)
    actual = {row[:-1]: row[-1] for row in query.probe(actual_sql, select, rows=_MOST_GROUPS)}
    expected = {row[:-1]: row[-1] for row in query.probe(expected_sql, select, rows=_MOST_GROUPS)}
    is_complete = len(expected) < _MOST_GROUPS
    query.left_unexamined |= not is_complete
    for key, figure in actual.items():
        if (is_complete or key in expected) and not nearly_equal(
            figure or 0, expected.get(key) or 0
        ):
            where = f" for {sensitive(*key)}" if key else ""
            return warning(
                f"{metric.name} is defined as {metric.formula}, which gives "
                f"{sensitive(rounded(expected.get(key)))}{where}, but this gives "
                f"{sensitive(rounded(figure))}. Use the definition, or call the column something "
                "else.",
                _with_definition(query, select, cell, metric, defined),
            )
    return None


def _own_period(query: Query, value: exp.Expr, metric: Metric) -> list[exp.Expr]:
    """Return the tests of the metric's time that the figure has in a FILTER or a CASE.

    That is how one row holds this month beside last month.
    """
    if not metric.time:
        return []
    if isinstance(value, exp.Filter):
        condition = value.expression.this
    elif len(branches := list(value.find_all(exp.If))) == 1:
        condition = branches[0].this
    else:
        return []
    times = _column_names(expression(metric.time, query.dialect, "The time"))
    return [test for test in conjuncts(condition) if _column_names(test) == times]


def _column_names(node: exp.Expr) -> set[str]:
    return {column.name.lower() for column in node.find_all(exp.Column)}


def _with_definition(
    query: Query, select: exp.Select, cell: exp.Expr, metric: Metric, defined: exp.Select
) -> str:
    """Return the query rewritten to use the metric's definition.

    Return "" if the select has a HAVING, or uses anything besides its group keys and this figure.
    """
    parts = [*group_keys(select), cell.unalias()]
    names = [exp.column(f"key_{n}") for n in range(len(parts) - 1)]
    names.append(exp.Column(this=defined.selects[-1].args["alias"].copy()))
    clauses = ("expressions", "order", "limit", "offset", "with_")
    outer = exp.Select(**{clause: select.copy().args.get(clause) for clause in clauses})
    for output in outer.selects:
        # An alias keeps the heading of a bare column when the column is replaced.
        output.replace(
            exp.alias_(output.copy(), output.this.copy())
            if isinstance(output, exp.Column)
            else output
        )
    outer.transform(lambda n: names[parts.index(n)].copy() if n in parts else n, copy=False)
    if select.args.get("having"):
        return ""
    if any(column not in names for column in outer.find_all(exp.Column)):
        return ""
    return query.rewritten((select, outer.from_(defined.subquery("measured"))))

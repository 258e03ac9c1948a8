"""Detects a division that drops its fraction, and a decimal result with too few places."""

from sqlglot import exp

from meadow_data.checks.finding import Outcomes, Problem, warning
from meadow_data.checks.query import Query
from meadow_data.common.display import sensitive
from meadow_data.sql.dialects import traits
from meadow_data.sql.scopes import own
from meadow_data.sql.shapes import aggregates, consumer_of, group_keys

_SLACK = 0.001


def check(query: Query) -> Outcomes:
    """Yield a warning for each division or average that loses precision on the actual data."""
    if not (query.traits.truncates_division or query.traits.rounds_decimals):
        return
    for select in query.selects:
        for division in own(select, exp.Div):
            is_bin = division.right.is_int and any(
                division in key.walk() for key in group_keys(select)
            )
            # MySQL keeps more places for as long as a quotient is part of a sum or a product.
            is_inner = isinstance(division.parent, (exp.Binary, exp.Paren))
            if (
                (is_inner and not query.traits.truncates_division)
                or is_bin
                or _is_plainly_fractional(division, query.dialect)
                or _is_intended(division)
            ):
                yield None
            elif query.can_probe(select):
                yield _examine(query, select, division)
        if not query.traits.rounds_decimals:
            continue
        for mean in own(select, exp.Avg):
            if _is_plainly_fractional(mean.this, query.dialect):
                yield None
            elif aggregates(mean.this) or isinstance(mean.this, exp.Distinct):
                query.left_unexamined = True
            elif query.can_probe(select):
                yield _examine_mean(query, select, mean)


def _is_plainly_fractional(node: exp.Expr, dialect: str) -> bool:
    if isinstance(node, (exp.Paren, exp.Mul, exp.Div, exp.Add, exp.Sub)):
        return any(_is_plainly_fractional(part, dialect) for part in node.iter_expressions())
    if isinstance(node, exp.Cast):
        return node.to.is_type("float", "double")
    # In Trino 1.0 is a decimal with one place, and 1.0 * 1 / 3 is 0.3.
    if traits(dialect).rounds_decimals:
        return False
    return isinstance(node, exp.Avg) or (node.is_number and not node.is_int)


def _is_intended(division: exp.Div) -> bool:
    """Return whether the fraction is dropped on purpose, as in `age / 10 * 10` or a cast."""
    parent = consumer_of(division)
    if isinstance(parent, exp.Mul) and division.right in (parent.left, parent.right):
        return True
    is_cut = isinstance(parent, exp.Cast) and parent.to.is_type(*exp.DataType.INTEGER_TYPES)
    of_a_date = division.right.is_int and any(map(_is_a_date_part, division.left.walk()))
    has_its_remainder = any(
        (one.left, one.right) == (division.left, division.right)
        for one in division.root().find_all(exp.Mod)
    )
    return (
        is_cut
        or of_a_date
        or has_its_remainder
        or isinstance(parent, (exp.Floor, exp.Mod))
        or _is_row_position(division)
    )


def _is_a_date_part(node: exp.Expr) -> bool:
    """The sixth and seventh characters of an ISO date are its month."""
    if isinstance(node, exp.Substring):
        return [node.text("start"), node.text("length")] == ["6", "2"]
    return isinstance(node, exp.TimeToStr)


def _is_row_position(division: exp.Div) -> bool:
    """Return whether the quotient picks a row, such as the middle one for a median."""
    if division.find_ancestor(exp.Limit, exp.Offset):
        return True
    use = division.find_ancestor(exp.In, exp.EQ, exp.Between)
    numbered = (call.find_ancestor(exp.Alias) for call in division.root().find_all(exp.RowNumber))
    return use is not None and use.this.name in {named.alias for named in numbered if named}


def _examine(query: Query, select: exp.Select, division: exp.Div) -> Problem | None:
    rows = query.rows_of(select, [query.sql(division.left), query.sql(division.right)])
    if group_keys(select) and (aggregates(division) or division.find(exp.Window)):
        rows += f" GROUP BY {', '.join(map(query.sql, group_keys(select)))}"
    if division.find_ancestor(exp.Where, exp.Select) is not select:
        rows = rows.split(f" WHERE ({query.sql(select.args['where'].this)})")[0]
    quotients = f"SELECT c0, c1, c0 / c1 FROM ({rows}) AS divided WHERE c1 <> 0 AND"
    if query.traits.has_loose_types:
        row = query.first_row(f"{quotients} typeof(c0 / c1) = 'integer' AND c0 % c1 <> 0", select)
    else:
        exact = f"{_as_double(query, 'c0')} / c1"
        actual = "c0 / c1"
        if not query.traits.truncates_division:
            actual = _as_double(query, query.traits.as_text(actual))
        row = query.first_row(
            f"{quotients} abs({exact} - {actual}) > {_SLACK} * abs({exact})", select
        )
    if row is None:
        return None
    example = f"{sensitive(row[0])} / {sensitive(row[1])} gives {sensitive(row[2])}"
    harm = "divides whole numbers and drops the fraction"
    if not isinstance(row[2], int):
        harm = "keeps too few decimals"
    fixed = query.rewritten((division.left, exp.cast(division.left, "double")))
    advice = "Cast one side to DOUBLE" if query.traits.rounds_decimals else "Multiply by 1.0"
    return warning(f"{query.shown(division)} {harm}: {example}. {advice} first.", fixed)


def _as_double(query: Query, sql: str) -> str:
    return query.sql(exp.cast(exp.Var(this=sql), "double"))


def _examine_mean(query: Query, select: exp.Select, mean: exp.Avg) -> Problem | None:
    """Return a warning if the average is rounded to as few places as its values, as in Trino."""
    values = query.sql(mean.this)
    keys = [query.sql(key) for key in group_keys(select)]
    grouping = f" GROUP BY {', '.join(f'c{n + 1}' for n in range(len(keys)))}" if keys else ""
    means = (
        "SELECT avg(c0) AS given, avg(CAST(c0 AS DOUBLE)) AS exact "
        f"FROM ({query.rows_of(select, [values, *keys])}) AS averaged{grouping}"
    )
    row = query.first_row(
        f"SELECT given, exact FROM ({means}) AS means "
        f"WHERE abs(exact - given) > {_SLACK} * abs(exact)",
        select,
    )
    if row is None:
        return None
    return warning(
        f"{query.shown(mean)} keeps only as many decimals as its values have: it gives "
        f"{sensitive(row[0])} for {sensitive(row[1])}. Cast them to DOUBLE first."
    )

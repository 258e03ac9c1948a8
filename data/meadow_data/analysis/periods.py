"""SQL for the day, week, month, quarter or year in which a time falls."""

import re

from sqlglot import exp

from meadow_data.sql.dialects import traits

GRAINS = ("day", "week", "month", "quarter", "year")


def period_of(moment: exp.Expr, grain: str, dialect: str) -> exp.Expr:
    """A year is its number. Any other period is its first day, and a week begins on Monday."""
    forms = traits(dialect).periods
    return _filled(forms.get(grain, forms[""]), moment, grain, dialect)


def compared(test: exp.Expr, name: exp.Column, moment: exp.Expr, dialect: str) -> None:
    """Make `month = 3`, `month = '2024-03'` and `year = '2024'` mean what they seem to."""
    grain = name.name.lower()
    values = [part for part in test.iter_expressions() if isinstance(part, exp.Literal)]
    is_numbered = all(re.fullmatch(r"(?i)q?\d\d?", value.name) for value in values)
    if values and is_numbered and grain in ("month", "quarter"):
        name.replace(_filled(traits(dialect).periods[f"{grain} number"], moment, grain, dialect))
        for value in values:
            value.replace(exp.Literal.number(int(value.name.lstrip("Qq"))))
        return
    name.replace(period_of(moment, grain, dialect))
    for value in values:
        if found := re.fullmatch(r"(?i)(\d{4})(?:-(\d\d)(-\d\d)?|[- ]?q([1-4]))?", value.name):
            year, month, day, quarter = found.groups()
            month = month or (quarter and f"{int(quarter) * 3 - 2:02}")
            if grain == "year" and (month or "01", day or "-01") == ("01", "-01"):
                value.replace(exp.Literal.number(year))
            elif grain != "year" and month and (day or grain in ("month", "quarter")):
                value.replace(exp.cast(exp.Literal.string(f"{year}-{month}{day or '-01'}"), "date"))
            else:
                raise ValueError(f"{value.name} is no {grain}")


def _filled(form: str, moment: exp.Expr, grain: str, dialect: str) -> exp.Expr:
    return exp.Var(this=form.format(moment.sql(dialect), grain=grain))

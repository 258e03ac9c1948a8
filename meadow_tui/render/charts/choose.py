"""Choose a chart where nobody has declared one, or complete one that names only its kind."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import permutations

from meadow_data import MeadowError, Result
from meadow_data.common import MONTHS, SHORT_MONTHS, name_words, word_set
from meadow_data.summaries import CHART_KINDS, ChartSpec, ResultColumn, columns_named
from meadow_tui.render.charts.build import (
    MOST_GRID_COLUMNS,
    Columns,
    Misfit,
    Plotter,
    labels_of,
)
from meadow_tui.render.charts.model import Chart

ROWS_CHARTED = 50_000

_MOST_MEASURES = 4
_MOST_LABELS = 3
_MANY_BARS = 60
_TARGETS = word_set("budget plan target goal quota")
_VARIANT_WORDS = _TARGETS | word_set(
    " ".join([*MONTHS, *SHORT_MONTHS]).lower()
    + " q before after previous prior current last this actual forecast"
)
_BOUNDS = (word_set("low lower lo"), word_set("high upper hi"))
_CHANGES = word_set("change difference diff delta effect")
_REMAINDER_WORDS = word_set("other rest everything")


def fitting_charts(result: Result, spoken_of: Sequence[int] = ()) -> list[Chart]:
    """Return the charts that fit the result, the best first, or raise `MeadowError` if none.

    `spoken_of` are the columns that its sentence quotes, which are drawn before any other.
    """
    plotter = Plotter(result)
    charts = []
    for spec in dict.fromkeys(_proposals(plotter.columns, spoken_of)) if plotter.count else ():
        with suppress(Misfit):
            charts.append(plotter.build(spec))
    if not charts:
        raise MeadowError("There is nothing to draw: a chart needs rows of one kind of value.")
    # A bar for each of thousands of rows shows less than their spread does.
    is_ranking = any(map(_is_in_order, (one for one in plotter.columns if one.is_measure)))
    is_long = plotter.count > _MANY_BARS and not is_ranking
    return sorted(charts, key=lambda chart: chart.kind == "bar" and is_long)


def chart_of(result: Result, declared: str = "auto", spoken_of: Sequence[int] = ()) -> Chart:
    """Return the declared chart or, if it names no columns, the best of its kind.

    If it does not fit, return the best of any kind, with a remark. Raises `MeadowError` if there is
    nothing to draw.
    """
    spec = ChartSpec.parse(declared)
    reason = "these columns"
    if spec.x or spec.y:
        try:
            return Plotter(result).build(spec)
        except Misfit as misfit:
            reason = f"these columns: {misfit}"
    charts = fitting_charts(result, spoken_of)
    kinds = ("bar", "grouped", "target") if spec.kind == "bar" else (spec.kind,)
    chart = next((chart for chart in charts if chart.kind in kinds), charts[0])
    if spec.kind in ("", "auto", "none") or (chart.kind in kinds and not (spec.x or spec.y)):
        return chart
    return replace(chart, remarks=(*chart.remarks, f"A {spec.kind} chart does not fit {reason}."))


def informative_chart(
    result: Result, asked: str = "", declared: str = "", spoken_of: Sequence[int] = ()
) -> Chart | None:
    """Return a chart if one was asked for or declared, or if it shows more than the table."""
    spec = ChartSpec.parse(declared)
    with suppress(MeadowError):
        if asked:
            return chart_of(result, declared or asked, spoken_of)
        if spec.kind == "none":
            return None
        with suppress(Misfit):
            chart = Plotter(result).build(spec)
            if _shows_any(chart, result, spoken_of):
                return chart
        chart = chart_of(result, spec.kind, spoken_of)
        is_telling = chart.kind not in ("scatter", "histogram") and chart.y_title != "rows"
        # Rows with many labels are records to be read, and no one pair of columns sums them up.
        is_telling &= sum(not c.is_measure for c in ResultColumn.all_of(result)) <= _MOST_LABELS
        if is_telling and len(chart.points) > 2 and len(result.rows) > 1:
            return chart if _shows_any(chart, result, spoken_of) else None
    return None


def with_next(spec: ChartSpec, part: str, plotter: Plotter) -> Chart | None:
    """Return the chart with the next kind or column that fits in this part, if any does."""
    if part == "kind":
        options = [*CHART_KINDS]
    else:
        used = (spec.x, spec.y, spec.series, spec.compare)
        names = [column.name for column in plotter.columns]
        options = [name for name in names if name == getattr(spec, part) or name not in used]
        options += [""] if part in ("series", "compare") else []
    current = getattr(spec, part)
    start = options.index(current) + 1 if current in options else 0
    for option in (*options[start:], *options[:start]):
        changed = replace(spec, **{part: option})
        if part == "compare" and spec.kind != "waterfall":
            changed = replace(changed, kind="target" if option else "bar")
        with suppress(Misfit):
            chart = plotter.build(changed)
            if option != current and (part != "kind" or chart.kind == option):
                return chart
    return None


def _shows_any(chart: Chart, result: Result, spoken_of: Collection[int]) -> bool:
    """Return whether the chart has a column that the sentence quotes, if that quotes any."""
    spec = chart.spec
    names = (spec.x, spec.y, spec.compare, spec.band)
    shown = {index for text in names for index in columns_named(text, result.columns)}
    return not spoken_of or not shown.isdisjoint(spoken_of)


def _proposals(columns: Columns, spoken_of: Sequence[int]) -> Iterator[ChartSpec]:
    measures = [column for column in columns if column.is_measure]
    if not measures:
        measures = [column for column in columns[1:] if column.is_number and column.is_time][-1:]
    others = [column for column in columns if column not in measures]
    if measures and others and len(set(others[0].labels)) == len(others[0].labels):
        # The first column names the rows, so a date among the figures is one of them, and no axis.
        others[1:] = [c for c in others[1:] if not c.is_time or c.place < measures[0].place]
    if others and not any(column.is_time for column in others):
        measures.sort(key=lambda c: (not _is_in_order(c), _CHANGES.isdisjoint(name_words(c.name))))
    ranks = {place: rank for rank, place in reversed([*enumerate(spoken_of)])}
    measures.sort(key=lambda column: ranks.get(column.place, len(spoken_of)))
    if not measures:
        yield ChartSpec("bar", others[0].name)
    # Each measure gets its turn as the one that is drawn.
    for turn in range(min(len(measures), _MOST_MEASURES)):
        turned = measures[turn:] + measures[:turn]
        for propose in (_by_two_keys, _side_by_side, _of_one_measure):
            yield from propose(turned, others)


def _names(columns: Columns) -> str:
    return ", ".join(column.name for column in columns)


def _is_in_order(column: ResultColumn) -> bool:
    values = [value for value in column.numbers if value is not None]
    sizes = [*map(abs, values)]
    is_sorted = values in (sorted(values), sorted(values)[::-1]) or sizes == sorted(sizes)[::-1]
    return is_sorted and len(set(values)) > 3


def _by_two_keys(measures: Columns, others: Columns) -> Iterator[ChartSpec]:
    """Yield charts for a result that has a row for each pair of keys.

    The second key may be a number, as a cohort's age is.
    """
    counters = [c for c in measures if c.place in (1, 2) and measures[1:] and _is_a_counter(c)][:1]
    values = [column for column in measures if column not in counters]
    keys = sorted([*others[:4], *counters], key=lambda column: not column.is_time)
    pair = next((pair for pair in permutations(keys, 2) if _form_a_grid(*pair)), None)
    if pair is None:
        return
    x, by = pair
    is_cohort = x.is_time and (by.is_number or by.is_time)
    kinds = ["heatmap"] * is_cohort + ["line"] * x.is_time + ["grouped", "stacked", "heatmap"]
    yield from (ChartSpec(kind, x.name, values[0].name, by.name) for kind in kinds)


def _side_by_side(measures: Columns, others: Columns) -> Iterator[ChartSpec]:
    """Yield charts of measures whose names differ only in a period, as `may` and `june` do."""

    def subject(column: ResultColumn) -> list[str]:
        words = name_words(column.name)
        return [word for word in words if word not in _VARIANT_WORDS and not word.isdigit()]

    def named(words: Collection[str], among: Columns) -> Columns:
        return [column for column in among if {*words} & {*name_words(column.name)}][:1]

    x = next((c for c in others if len(set(c.spoken)) == len(c.spoken) > 1), None)
    if x is None:
        return
    is_split = len(measures) == 2 and any(_REMAINDER_WORDS & {*subject(c)[:2]} for c in measures)
    in_order = sorted(measures, key=lambda column: column.place)
    alike = [column for column in in_order if is_split or subject(column) == subject(measures[0])]
    band = [column for words in _BOUNDS for column in named(words, measures)]
    target = named(_TARGETS, alike)
    if x.is_time and len(band) == 2 and measures[0] not in band:
        lines = [column for column in in_order if column not in band][:2]
        yield ChartSpec("line", x.name, _names(lines), band=_names(band))
    if len(alike) == 2 and target and not x.is_time:
        actual = _names([column for column in alike if column not in target])
        yield ChartSpec("target", x.name, actual, compare=_names(target))
    if len(alike) > 1:
        kinds = ["line"] * x.is_time + ["grouped", "heatmap"]
        yield from (ChartSpec(kind, x.name, _names(alike)) for kind in kinds)
    if len(alike) == 2 and not x.is_time:
        yield ChartSpec("waterfall", x.name, alike[1].name, compare=alike[0].name)


def _of_one_measure(measures: Columns, others: Columns) -> Iterator[ChartSpec]:
    y = measures[0]
    times = [column for column in others if column.is_time]
    if times:
        yield ChartSpec("line", times[0].name, y.name)
    if not others and len(y.values) == 1:
        in_order = _names(sorted(measures, key=lambda column: column.place))
        yield from (ChartSpec(kind, y=in_order) for kind in ("bar", "funnel"))
    elif labels := _label_columns(measures, others):
        drawn = next(column for column in measures if column not in labels)
        is_a_change = not _CHANGES.isdisjoint(name_words(drawn.name))
        for kind in ("bar", "waterfall" if is_a_change else "funnel"):
            yield ChartSpec(kind, _names(labels), drawn.name)
    if len(y.values) > 1 and (measures[1:] or times):
        across, up = measures[:2] if measures[1:] else (times[0], y)
        yield ChartSpec("scatter", across.name, up.name)
    yield ChartSpec("histogram", y.name)


def _is_a_counter(column: ResultColumn) -> bool:
    """Return whether the column's distinct values count up in ones from 0 or 1."""
    values = sorted({value for value in column.numbers if value is not None})
    return values[:1] in ([0], [1]) and values == [values[0] + n for n in range(len(values))]


def _form_a_grid(x: ResultColumn, by: ResultColumn) -> bool:
    count = len(x.values)
    across = len(set(by.spoken))
    down = len(set(x.spoken))
    is_filled = across * down <= 4 * count and across <= MOST_GRID_COLUMNS
    is_keyed = len(set(zip(x.spoken, by.spoken, strict=True))) == count
    return is_keyed and is_filled and max(across, down) < count


def _label_columns(measures: Columns, others: Columns) -> Columns:
    """Return the fewest columns that tell the rows apart."""
    text_columns = [c for c in others if not c.is_number] or others or measures[:-1][:1]
    count = len(measures[0].values)
    for candidate in (text_columns[:1], text_columns[:2], text_columns, others):
        if len(set(labels_of(candidate))) == count:
            return candidate
    # In a ranking, two rows may well share a name.
    is_ranking = (
        others and _is_in_order(measures[0]) and len(set(text_columns[0].spoken)) > 0.8 * count
    )
    return text_columns[:1] if is_ranking else []

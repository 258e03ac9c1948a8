"""A result of another shape than was asked for: a list for a count, many rows for one."""

from collections.abc import Iterator
from functools import partial

from sqlglot import exp

from meadow_data.mending.wiring import only_path, repeats_rows
from meadow_data.question.fit import Firmness, Fit, Mismatch
from meadow_data.question.order import SUPERLATIVE
from meadow_data.sql.shapes import (
    aggregates,
    group_keys,
    sort_keys,
)
from meadow_data.support.display import is_number, plural
from meadow_data.support.words import name_words, word_set

_LEAD = r"^\W*(?:what (?:is|was|are)|what's|calculate|compute|find|give|return|show|tell)(?: me)?"
_COUNT = rf"^\W*(?:how many|count)|{_LEAD} the (?:total )?(?:number|count) of"
_MEASURE = rf"{_LEAD} the (?:average|mean|total|sum)"
_QUANTITY = (
    r"how (?:many|much)|count\w*|number|no\. of|total\w*|amount|quantity|sum|times|frequen\w+|"
    r"tally|calculate|size|volume"
)
_SPLIT = (
    r"each|every|per|by|respectiv\w+|and|or|for (?:all|different)|across|compar\w+|versus|vs|"
    r"break\w*|group\w*|distribution|\w+ly|over time|trend"
)
_DIFFERENT = r"different(?! from| than)|distinct|unique"
_ONE_THING = r"^\W*(?:which|what|who)(?: \w*[^s\W]){0,3} (?:is|was|has)(?= )"


def list_for_count(fit: Fit) -> Iterator[Mismatch]:
    question = fit.question
    if not question.says(_COUNT) or question.is_partial or not fit.rows or fit.tree.is_star:
        return
    if question.says(
        r"list|which|who are|what are|show them|names?(?! (?:are|is|were|do))|their|each|per"
    ):
        return
    has_numbers = any(is_number(cell) for row in fit.rows for cell in row)
    is_distinct = bool(fit.tree.args.get("distinct")) and not aggregates(fit.tree)
    if fit.tree.find(exp.Count, exp.Sum) and not fit.tree.find(exp.Having):
        return
    if not has_numbers or (is_distinct and question.says(_DIFFERENT)):
        said = f"The question asks how many, and the query lists {plural(len(fit.rows), 'row')}."
        yield Mismatch("firm", said, partial(_count_rows, fit))


def _count_rows(fit: Fit) -> str:
    counted = exp.select(exp.Count(this=exp.Star()).as_("count"))
    fit.replace_query(
        counted.from_(
            exp.Subquery(this=fit.tree, alias=exp.TableAlias(this=exp.to_identifier("listed")))
        )
    )
    return "Counted the rows, since the question asks how many."


def count_for_list(fit: Fit) -> Iterator[Mismatch]:
    question, select = fit.question, fit.select
    asks_for_list = question.says(r"^\W*(?:please )?(?:list|which|who|name|what are the names)")
    is_only_a_list = asks_for_list and not question.says(_QUANTITY) and not question.is_partial
    if select and (
        is_only_a_list or question.says(r"(?<=[.?] )(?:list|name) (?:them|their|these)")
    ):
        is_count = all(isinstance(node.unalias(), exp.Count) for node in select.selects)
        if is_count and not question.says(r"percent\w*|share|ratio|rate|average"):
            yield Mismatch("firm", "The question asks which, and the query only counts them.")


def many_for_one(fit: Fit) -> Iterator[Mismatch]:
    question, select = fit.question, fit.select
    if len(fit.rows) < 2 or question.is_partial or question.says(_SPLIT):
        return
    rows = plural(len(fit.rows), "row")
    if select and group_keys(select) and (question.says(_COUNT) or question.says(_MEASURE)):
        is_counted = bool(question.says(_COUNT) and select.args.get("having"))
        is_bare = all(aggregates(node) for node in select.selects) and not select.args.get("having")
        keys = {word for key in group_keys(select) for word in name_words(key.name)}
        if is_counted or is_bare or not any(map(fit.is_said, keys)):
            fix = partial(_count_rows if is_counted else _drop_groups, fit)
            said = f"The question asks for one number, and the query gives {rows}."
            yield Mismatch("firm", said, fix if is_counted or is_bare else None)
    elif question.says(_ONE_THING) and question.says(rf"(?:the|has) (?:{SUPERLATIVE})"):
        is_cut = fit.tree.find(exp.Limit, exp.Min, exp.Max, exp.Window)
        if not is_cut and sort_keys(fit.tree):
            said = f"The question asks for one, and the query gives {rows}."
            yield Mismatch("firm", said, partial(_keep_first, fit))


def extreme_of_each(fit: Fit) -> Iterator[Mismatch]:
    """The lowest of all is asked for, with what goes with it, and each group's lowest is given."""
    select, question = fit.select, fit.question
    is_of_one = question.says(r"the (?:\w+est|maximum|minimum)\b.*\b(?:its|corresponding)")
    if select and is_of_one and len(fit.rows) > 1 and not question.says("each|every|per|by|all"):
        is_extreme = all(isinstance(call, (exp.Min, exp.Max)) for call in aggregates(select))
        if group_keys(select) and is_extreme and not select.args.get("having"):
            yield Mismatch(
                "firm", "The question asks for one extreme, and the query gives each group's."
            )


def _drop_groups(fit: Fit) -> str:
    for clause in ("group", "order"):
        fit.tree.set(clause, None)
    return "Left out a GROUP BY, since the question asks for one number."


def _keep_first(fit: Fit) -> str:
    fit.tree.set("limit", exp.Limit(expression=exp.Literal.number(1)))
    return "Kept the first row, since the question asks for one."


def one_for_each(fit: Fit) -> Iterator[Mismatch]:
    select, said = fit.select, fit.question.says(r"(?:for|in|of|from|by) each \w+")
    if select and said and aggregates(select) and not fit.tree.find(exp.Group, exp.Div):
        yield Mismatch("likely", f'The question says "{said[0]}", and the query has no GROUP BY.')


def repeats_for_distinct(fit: Fit) -> Iterator[Mismatch]:
    select, said = fit.select, fit.question.says(_DIFFERENT)
    if select is None or said is None or fit.tree.find(exp.Distinct):
        return
    message = f'The question says "{said[0]}", and the query keeps repeats.'
    counts = [call for call in aggregates(select) if isinstance(call, exp.Count)]
    if not aggregates(select) and len(set(map(repr, fit.rows))) < len(fit.rows):
        yield Mismatch("firm", message, partial(_make_distinct, select))
    elif len(counts) == 1 and isinstance(counts[0].this, exp.Column) and not group_keys(select):
        yield Mismatch("firm", message, partial(_make_distinct, counts[0]))


def repeats_from_join(fit: Fit) -> Iterator[Mismatch]:
    """Things of one table are listed, and a join that only filters lists some of them again."""
    select = fit.select
    if select is None or aggregates(select) or fit.tree.find(exp.Distinct, exp.Limit, exp.Order):
        return
    shown = {source for node in select.selects for source in fit.scopes.sources_in(node)}
    owner = shown.pop() if len(shown) == 1 else None
    if owner and len(set(map(repr, fit.rows))) < len(fit.rows) and not select.is_star:
        others = [other.name for other in fit.scopes.sources(select) if other is not owner]
        paths = ((name, only_path(fit.draft, [owner.name], [name])) for name in others)
        if any(path and repeats_rows(path, name) for name, path in paths):
            said = f"The join lists some rows of {owner.name} more than once."
            yield Mismatch("likely", said, partial(_make_distinct, select))


def _make_distinct(node: exp.Expr) -> str:
    if isinstance(node, exp.Count):
        node.set("this", exp.Distinct(expressions=[node.this]))
    else:
        node.set("distinct", exp.Distinct())
    return "Added DISTINCT, so that each counts once."


def missing_operation(fit: Fit) -> Iterator[Mismatch]:
    """An average or a share is asked for, nothing divides, and no column holds one ready."""
    if fit.tree.find(exp.Avg, exp.Div, exp.IntDiv, exp.Mul, exp.Anonymous, exp.Window):
        return
    said = fit.question.says(rf"{_LEAD}(?: the)? (average|mean|percentage|proportion|ratio)")
    said = said or fit.question.says(r"(?:what|in|as a) (percent(?:age)?|proportion)")
    said = said or fit.question.says(r"the ((?:growth|increase|decrease|change) rate)")
    names = {w for table in fit.tables for c in table.columns for w in name_words(c.name)}
    ready = word_set("avg average mean pct percent percentage rate ratio share per proportion")
    is_explained = (
        said and said[1] in fit.question.background.lower() and said[1] in ("average", "mean")
    )
    if (
        said
        and ready.isdisjoint(names)
        and not any(map(str.isdigit, fit.used_words))
        and not is_explained
    ):
        yield Mismatch(
            "firm", f"The question asks for the {said[1]}, and the query works none out."
        )


def hidden_groups(fit: Fit) -> Iterator[Mismatch]:
    """Each row is a group's figure, and nothing in it says which group."""
    select = fit.select
    keys = [key for key in group_keys(select) if not key.is_int] if select else []
    if select and keys and len(fit.rows) > 1 and all(aggregates(node) for node in select.selects):
        firmness: Firmness = "firm" if fit.question.says("each|per|by") else "likely"
        said = f"The result does not show {fit.draft.shown(keys[0])}, which it is grouped by."
        yield Mismatch(firmness, said, partial(_show_keys, select, keys))


def _show_keys(select: exp.Select, keys: list[exp.Expr]) -> str:
    for ordered in sort_keys(select):
        if ordered.this.is_int:
            ordered.set("this", exp.Literal.number(int(ordered.name) + len(keys)))
    select.set("expressions", [*(key.copy() for key in keys), *select.selects])
    return "Showed what the rows are grouped by."


def groups_unlike_labels(fit: Fit) -> Iterator[Mismatch]:
    """The rows are labelled as the question asks, and grouped by something else."""
    select = fit.select
    if select is None or not (keys := group_keys(select)) or not fit.question.is_english:
        return
    labels = [node.unalias() for node in select.selects if not aggregates(node)]
    if not labels or not all(isinstance(node, exp.Column) for node in (*keys, *labels)):
        return

    def is_named(column: exp.Expr) -> bool:
        return all(word in fit.question.words for word in name_words(column.name))

    shown = [fit.scopes.origin(label) for label in labels]
    hidden = [key for key in keys if (at := fit.scopes.origin(key)) and at not in shown]
    places = [place for place, node in enumerate(select.selects) if not aggregates(node)]
    is_repeated = len({repr([row[n] for n in places]) for row in fit.rows}) < len(fit.rows)
    is_split = fit.question.says(
        rf"(?:each|per|by) (?:\w+ )?{'.?'.join(name_words(labels[-1].name))}\w*"
    )
    if hidden and is_repeated and is_split and not any(map(is_named, hidden)):
        said = f"The rows are also grouped by {fit.draft.shown(hidden[0])}, so labels repeat."
        yield Mismatch("firm", said, partial(_group_by, fit, select, labels))


def _group_by(fit: Fit, select: exp.Select, labels: list[exp.Expr]) -> str:
    select.group_by(*(label.copy() for label in labels), append=False, copy=False)
    return f"Grouped by {', '.join(map(fit.draft.shown, labels))} alone, as the question asks."

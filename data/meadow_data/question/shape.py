"""A result of another shape than was asked for: a list for a count, many rows for one."""

from collections.abc import Iterator
from functools import partial

from sqlglot import exp

from meadow_data.question.fit import Fit, Mismatch
from meadow_data.question.order import SUPERLATIVE
from meadow_data.sql.shapes import (
    aggregates,
    group_keys,
    sort_keys,
)
from meadow_data.support.display import is_number, plural
from meadow_data.support.words import name_words, word_set

_COUNT = r"^\W*(?:please )?(?:how many|count|(?:what is|what's|find|give|return|show|tell)(?: me)? the (?:total )?(?:number|count) of)"
_QUANTITY = r"how (?:many|much)|count\w*|number|no\. of|total\w*|amount|quantity|sum|times|frequen\w+|tally|calculate|size|volume"
_SPLIT = r"each|every|per|by|respectiv\w+|and|or|for (?:all|different)|across|compar\w+|versus|vs|break\w*|group\w*|distribution|\w+ly|over time|trend"
_MEASURE = r"^\W*(?:what is|what's|what was|find|give|return|show|compute)(?: me)? the (?:average|mean|total|sum)"
_DIFFERENT = r"different(?! from| than)|distinct|unique"
_ONE_THING = r"^\W*(?:which|what|who)(?: \w*[^s\W]){0,2} (?:is|was|has)(?= )"
_MANY_ROWS = 10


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
    if select and asks_for_list and not question.says(_QUANTITY) and not question.is_partial:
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
    elif question.says(_ONE_THING) and question.says(rf"the (?:{SUPERLATIVE})"):
        is_cut = fit.tree.find(exp.Limit, exp.Min, exp.Max, exp.Window)
        if len(fit.rows) > _MANY_ROWS and not is_cut and sort_keys(fit.tree):
            said = f"The question asks for one, and the query gives {rows}."
            yield Mismatch("firm", said, partial(_keep_first, fit))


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


def _make_distinct(node: exp.Expr) -> str:
    if isinstance(node, exp.Count):
        node.set("this", exp.Distinct(expressions=[node.this]))
    else:
        node.set("distinct", exp.Distinct())
    return "Added DISTINCT, as the question asks."


def missing_operation(fit: Fit) -> Iterator[Mismatch]:
    """An average or a share is asked for, nothing divides, and no column holds one ready."""
    if fit.tree.find(exp.Avg, exp.Div, exp.IntDiv, exp.Mul, exp.Anonymous, exp.Window):
        return
    lead = r"^\W*(?:what (?:is|was|are)|what's|calculate|compute|find|show|give)(?: me)?(?: the)? "
    said = fit.question.says(lead + "(average|mean|percentage|proportion|ratio)")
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
    if select and len(fit.rows) > 1 and all(aggregates(node) for node in select.selects):
        if keys := [key for key in group_keys(select) if not key.is_int]:
            said = f"The result does not show {fit.draft.shown(keys[0])}, which it is grouped by."
            yield Mismatch("likely", said, partial(_show_keys, select, keys))


def _show_keys(select: exp.Select, keys: list[exp.Expr]) -> str:
    for ordered in sort_keys(select):
        if ordered.this.is_int:
            ordered.set("this", exp.Literal.number(int(ordered.name) + len(keys)))
    select.set("expressions", [*(key.copy() for key in keys), *select.selects])
    return "Showed what the rows are grouped by."

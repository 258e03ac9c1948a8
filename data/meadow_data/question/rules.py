"""Every way in which a query is held against its question."""

import logging
from collections.abc import Iterator

from meadow_data.errors import Cancelled, SourceError
from meadow_data.mending.draft import Draft
from meadow_data.question import names, order, sets, shape, stated, values
from meadow_data.question.asked import Question
from meadow_data.question.fit import Fit, Mismatch, Rule

# Fixes are made in this order: first which rows are read, then what is made of them.
RULES: tuple[Rule, ...] = (
    values.unused_value,
    values.unused_number,
    stated.unmet_condition,
    values.unasked_filter,
    values.unasked_in_list,
    names.swapped_column,
    names.idle_table,
    sets.none_of,
    order.wrong_bound,
    order.missing_bound,
    order.wrong_year_bound,
    order.wrong_direction,
    order.unasked_limit,
    order.missing_extreme,
    names.unshown_column,
    sets.both_values,
    shape.repeats_for_distinct,
    shape.repeats_from_join,
    shape.many_for_one,
    shape.extreme_of_each,
    shape.list_for_count,
    shape.count_for_list,
    shape.one_for_each,
    shape.missing_operation,
    shape.hidden_groups,
    shape.groups_unlike_labels,
    names.unused_name,
)


def mismatches(draft: Draft, question: Question) -> Iterator[tuple[Rule, Mismatch]]:
    fit = Fit(draft, question)
    for rule in RULES:
        try:
            yield from ((rule, found) for found in rule(fit))
        except (Cancelled, SourceError):
            raise
        except Exception:
            # SQL is wide, and a rule that trips over some of it must not cost the user the answer.
            logging.getLogger(__name__).debug("%s skipped", rule, exc_info=True)

"""Every way in which a query is held against its question's wording.

A rule only raises a doubt. It never changes the query, and never says what it should be.
"""

from meadow_data.question import earlier, order, sets, shape, stated, values
from meadow_data.question.fit import Rule

RULES: tuple[Rule, ...] = (
    values.unused_value,
    values.unused_number,
    stated.unmet_condition,
    order.wrong_bound,
    order.wrong_direction,
    sets.both_values,
    shape.many_for_one,
    shape.list_for_count,
    shape.count_for_list,
    shape.echoed_filter,
    earlier.lost_filter,
)

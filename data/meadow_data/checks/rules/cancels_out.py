"""A result that the query itself settles, whatever the data holds."""

from sqlglot import exp

from meadow_data.checks.finding import Outcomes, warning
from meadow_data.checks.query import Query
from meadow_data.sql.shapes import against_literal, conjuncts


def check(query: Query) -> Outcomes:
    for node in query.tree.find_all(exp.Sub, exp.Div):
        if node.left == node.right and node.left.find(exp.Column):
            yield warning(f"Both sides of {query.shown(node)} are the same, so it never varies.")
    select = query.tree
    if not isinstance(select, exp.Select) or not select.args.get("where"):
        return
    tests = (test for test in conjuncts(select.args["where"]) if isinstance(test, exp.EQ))
    fixed = [pair[0] for test in tests if (pair := against_literal(test))]
    # Without a question, such a query may only be a look at whether the value is there.
    if query.question.says("which|what|whose") and all(
        n.unalias() in fixed for n in select.selects
    ):
        shown = query.shown(select.selects[0])
        yield warning(f"The query shows only {shown}, which its own filter has fixed.")

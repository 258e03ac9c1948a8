"""A result that the query itself settles, whatever the data holds."""

from sqlglot import exp

from meadow_data.checks.finding import Outcomes, warning
from meadow_data.checks.query import Query


def check(query: Query) -> Outcomes:
    for node in query.tree.find_all(exp.Sub, exp.Div):
        if node.left == node.right and node.left.find(exp.Column):
            yield warning(f"Both sides of {query.shown(node)} are the same, so it never varies.")

"""Whole flows as they look. Every model reply here is scripted."""

import pytest

from tests.app import driver
from tests.app.driver import NARROW, QUESTION, REPLIES, TO_THE_ANSWER, WIDE, app_for, do
from tests.scripted import fenced, scored

INFLATED = "SELECT sum(shipping_fee) AS fees FROM orders JOIN order_items USING (order_id)"

FLOWS = {
    "plan": (REPLIES, [QUESTION]),
    "feedback": (REPLIES, [QUESTION, "ctrl+n", driver.FEEDBACK]),
    "repair": (REPLIES, TO_THE_ANSWER),
    "chosen_step": (REPLIES, [*TO_THE_ANSWER, "ctrl+n", "PLAN", "up"]),
    "failure": ([fenced("SELEC 1")] * 6, [QUESTION, "BRANCHES"]),
    "end": (REPLIES, [*TO_THE_ANSWER, "ctrl+g", "VIEWS"]),
    "warning": (
        [fenced(INFLATED, "View: shipping"), "Stand by: the fee is wanted for each line."],
        ["What did we charge for shipping?"],
    ),
    "help": ([], ["f1"]),
    "solve": (
        [*[driver.BY_VERSION] * 3, driver.BY_VALUE],
        ["/solve 9.9 or 9.11, which is bigger?"],
    ),
    "python": ([driver.FIT], ["How does a product's price follow its id?"]),
    "readings": (
        [driver.EVERY_ORDER] * 2 + [driver.ORDERS_THAT_STOOD],
        ["/effort careful", "How many orders?"],
    ),
    "estimate": (driver.JUDGING, ["Which customers sound like manufacturers?"]),
    "memory": (
        [driver.EVERY_ORDER],
        ["/rule revenue excludes refunds", "How many orders?", "ctrl+n", "/memory", "down"],
    ),
}
GRADES = {"solve": [scored(2, "These are decimals, not versions: compare them as numbers.")] * 3}
TABS = {
    WIDE: {"PLAN": 1, "BRANCHES": 3, "VIEWS": 4},
    NARROW: {"PLAN": 2, "BRANCHES": 3, "VIEWS": 4},
}


@pytest.fixture(params=[WIDE, NARROW], ids=["140x40", "80x24"])
def size(request):
    return request.param


@pytest.mark.parametrize("flow", FLOWS)
def test_flow(snap_compare, server, size, flow):
    replies, moves = FLOWS[flow]
    server.will_say(*replies)
    server.critic_will_say(*GRADES.get(flow, ()))
    moves = [key for move in moves for key in (["tab"] * TABS[size].get(move, 0) or [move])]
    app = app_for(server, candidates=3)
    assert snap_compare(
        app, terminal_size=size, run_before=lambda pilot: driver.do_for_a_picture(pilot, *moves)
    )


def test_no_model(snap_compare, size):
    assert snap_compare(app_for(), terminal_size=size, run_before=do)


def test_awkward_cells_in_a_light_theme(snap_compare, size):
    async def run(pilot):
        pilot.app.theme = "textual-light"
        await do(
            pilot,
            "SELECT '[/x]' || char(27) || '[31m' AS \"[b]\", NULL AS absent, '' AS blank, "
            "x'00ff' AS blob, -list_price AS minus FROM products WHERE product_id < 4",
        )

    assert snap_compare(app_for(), terminal_size=size, run_before=run)

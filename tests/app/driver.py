"""Using the app as a person does, with scripted model replies."""

import asyncio
import re

from meadow_tui.app.main import MeadowApp
from meadow_tui.app.prompt import Prompt
from meadow_tui.settings import Settings
from tests.scripted import KEY, fenced, plan, program

WIDE, NARROW = (140, 40), (80, 24)

QUESTION = "Which countries bring in the most revenue per customer?"
PLAN = plan(
    "[sql] Total the revenue of each customer.",
    "[sql] Average {step1} by country, highest first.",
)
_REVENUE = """\
SELECT o.customer_id, sum(i.quantity * i.unit_price) AS revenue
FROM orders o JOIN order_items i USING (order_id){}
GROUP BY o.customer_id"""
ALL_REVENUE = fenced(
    _REVENUE.format(""),
    "View: customer_revenue",
    "Description: Totals each customer's order lines.",
    "Assumption: revenue counts every order, without shipping",
)
FEEDBACK = "leave out cancelled and refunded orders"
NET_REVENUE = fenced(
    _REVENUE.format("\nWHERE o.status NOT IN ('cancelled', 'refunded')"),
    "View: customer_revenue",
    "Description: Totals each customer's orders that stood.",
    "Assumption: revenue is in US dollars, without shipping",
)
_BY_COUNTRY = """\
SELECT c.{}, round(avg(revenue), 2) AS per_customer
FROM customer_revenue JOIN customers c USING (customer_id)
GROUP BY 1 ORDER BY 2 DESC"""
MISSPELT = fenced(_BY_COUNTRY.format("nation"))
BY_COUNTRY = fenced(
    _BY_COUNTRY.format("country"),
    "View: revenue_by_country",
    "Description: Averages customers' revenue for each country.",
)
REPLIES = [PLAN, ALL_REVENUE, NET_REVENUE, MISSPELT, BY_COUNTRY]
TO_THE_ANSWER = [QUESTION, "ctrl+n", FEEDBACK, "ctrl+n"]

BY_VERSION = "Compare the parts after the point.\n" + program("print('9.11' if 11 > 9 else '9.9')")
BY_VALUE = "The others compared versions. Compare the numbers.\n" + program("print(max(9.9, 9.11))")
FIT = program(
    "from statistics import linear_regression\n"
    "rows = query('SELECT product_id, list_price FROM products')\n"
    "fit = linear_regression(*zip(*[row.values() for row in rows]))\n"
    "publish([{'slope': round(fit.slope, 2), 'intercept': round(fit.intercept, 2)}])",
    "View: price_trend",
    "Description: Fits a line to the list prices.",
)
EVERY_ORDER = fenced("SELECT count(*) AS n FROM orders", "Description: Counts every order.")
ORDERS_THAT_STOOD = fenced(
    "SELECT count(*) AS n FROM orders WHERE status NOT IN ('cancelled', 'refunded')",
    "Description: Counts the orders that stood.",
)
JUDGING = [
    plan("[column_generator] Judge each customer's name."),
    "From: customers\nColumn: maker\nInputs: name\nJudge: Is it a manufacturer?\nLabels: yes, no",
    "\n".join(f"{number}: {'no' if number % 3 else 'yes'}" for number in range(1, 9)),
]

_KEYS = ("ctrl+", "shift+", "escape", "tab", "up", "down", "f1", "f2", "[", "enter")


def app_for(server=None, **settings):
    if server:
        settings |= {"model": "openai/scripted", "api_base": server.url(), "api_key": KEY}
    return MeadowApp(Settings.from_options(check_timeout=30, **settings))


async def until(pilot, condition):
    async with asyncio.timeout(90):
        while not condition():
            await asyncio.sleep(0.02)
    await pilot.pause()


async def type_in(pilot, text):
    await until(pilot, lambda: pilot.app.conversation)
    pilot.app.query_one(Prompt).insert(text)
    await pilot.press("enter")


async def do(pilot, *moves):
    """Press each key, or type and send each text, and wait for the engine after each."""
    await until(pilot, lambda: pilot.app.conversation)
    await until(pilot, lambda: not pilot.app.conversation.workspace.indexing)
    await until(pilot, lambda: not re.search("profiling|finding joins", screen_text(pilot.app)))
    for move in moves:
        await (pilot.press(move) if move.startswith(_KEYS) else type_in(pilot, move))
        await pilot.pause()
        await until(pilot, lambda: not pilot.app.scene.busy)
        await pilot.app.workers.wait_for_complete()
    await pilot.pause()


async def do_for_a_picture(pilot, *moves):
    """Toasts come and go with the clock."""
    await do(pilot, *moves)
    pilot.app.clear_notifications()
    await pilot.pause()


def screen_text(app):
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


def drive(app, script, size=WIDE):
    async def run():
        async with app.run_test(size=size) as pilot:
            await do(pilot)
            await script(pilot)

    asyncio.run(run())

"""Using the app as a person does, with scripted model replies."""

import asyncio
import inspect
import re
from pathlib import Path

from rich.cells import set_cell_size
from textual.widgets import Input

from meadow_tui.app.main import MeadowApp
from meadow_tui.setup.config import Config
from meadow_tui.setup.settings import Settings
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
BY_MONTH = fenced(
    "SELECT substr(ordered_at, 1, 7) AS month, count(*) AS orders FROM orders GROUP BY 1",
    "Description: Counts each month's orders.",
)
JUDGING = [
    plan("[column_generator] Judge each customer's name."),
    "From: customers\nColumn: maker\nInputs: name\nJudge: Is it a manufacturer?\nLabels: yes, no",
    "\n".join(f"{number}: {'no' if number % 3 else 'yes'}" for number in range(1, 9)),
]

_KEYS = re.compile(
    r"(ctrl|shift)\+.*|f\d|escape|tab|up|down|left|right|enter|space|end|home|page\w+|[a-z/\[\]+=-]"
)
SQL_ONLY = Config(offer_setup=False)


class WatchedApp(MeadowApp):
    CSS_PATH = Path(inspect.getfile(MeadowApp)).with_name(MeadowApp.CSS_PATH)
    notes = ()

    def notify(self, message, **details):
        self.notes = (*self.notes, message)
        super().notify(message, **details)

    def clear_notifications(self):
        self.notes = ()
        super().clear_notifications()


def app_for(server=None, config=SQL_ONLY, **settings):
    if server:
        settings |= {"model": "openai/scripted", "api_base": server.url(), "api_key": KEY}
    return WatchedApp(Settings.from_options(check_timeout=30, config=config, **settings))


async def until(pilot, condition):
    async with asyncio.timeout(90):
        while not condition():
            await asyncio.sleep(0.02)
    await pilot.pause()


def is_connected(app):
    return app.main_view and app.main_view.engine.session


async def type_in(pilot, text):
    """Into whatever has the focus, in place of what a dialog's field held, and send it."""
    await until(pilot, lambda: is_connected(pilot.app))
    field = pilot.app.screen.focused
    if len(pilot.app.screen_stack) == 1:
        pilot.app.prompt.focus().insert(text)
        await pilot.pause()
    elif isinstance(field, Input):
        field.value = text
        await pilot.pause()
    else:
        field.text = text
        return await pilot.press("ctrl+s")
    return await pilot.press("enter")


def is_at_rest(app):
    def is_at_work(worker):
        return not worker.is_finished and worker.group != "dialogs"

    engine = app.main_view.engine
    if engine.scene.busy or engine.is_connecting or any(map(is_at_work, app.workers)):
        return False
    busy = "examining|[Ff]inding joins|opening|● (Working|Trying)|reading…"
    return not re.search(busy, screen_text(app))


async def do(pilot, *moves):
    """Press each key, or type and send each text, and wait for the engine after each."""
    await until(pilot, lambda: is_connected(pilot.app))
    await until(
        pilot, lambda: not pilot.app.main_view.engine.conversation.workspace.knowledge.indexing
    )
    for move in moves if pilot.app.main_view.engine.scene.busy else (None, *moves):
        if move:
            await (pilot.press(move) if _KEYS.fullmatch(move) else type_in(pilot, move))
        for _ in range(2):
            await pilot.pause(0.03)
            await until(pilot, lambda: is_at_rest(pilot.app))


async def do_for_a_picture(pilot, *moves):
    """Toasts and cursors come and go with the clock."""
    await do(pilot, *moves)
    pilot.app.clear_notifications()
    for field in pilot.app.screen.query(Input):
        field.cursor_blink = False
    await pilot.pause()


def screen_text(app):
    """The screen's lines, as a screenshot would show them."""
    update = app.screen._compositor.render_update(full=True, screen_stack=app._background_screens)
    lines = ("".join(strip.text for strip in line).replace("\xa0", " ") for line in update.strips)
    return "\n".join(set_cell_size(line, app.size.width) for line in lines)


async def click_on(pilot, words):
    lines = screen_text(pilot.app).splitlines()
    row = next(number for number, line in enumerate(lines) if words in line)
    await pilot.click(offset=(lines[row].index(words), row))
    await do(pilot)


def notes(app):
    return " ".join(app.notes)


def drive(app, script, size=WIDE):
    async def run():
        async with app.run_test(size=size) as pilot:
            await do(pilot)
            await script(pilot)

    asyncio.run(run())

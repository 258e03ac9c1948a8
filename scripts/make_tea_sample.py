"""Write sample:tea, an invented tea merchant's order export and budget workbook.

Sales grow slowly and peak each winter. In the last month, most wholesale orders from the North
stop. A few rows are then spoilt, as in a real export. docs/sources.md lists the faults.
"""

import csv
import random
import sys
from calendar import monthrange
from datetime import date, datetime
from pathlib import Path
from typing import NamedTuple

from xlsxwriter import Workbook
from xlsxwriter.utility import xl_range

MONTHS = [date(year, month, 1) for year in (2023, 2024, 2025) for month in range(1, 13)][:-1]
BUDGET_YEAR = 2025
SEASON = (1.16, 1.08, 1.0, 0.93, 0.86, 0.8, 0.78, 0.82, 0.94, 1.06, 1.16, 1.24)
YEARLY_GROWTH = 1.09

# Orders in an average month of the first year.
ORDERS = {
    "North": {"Wholesale": 26, "Web": 16, "Shop": 10},
    "South": {"Wholesale": 14, "Web": 22, "Shop": 14},
    "East": {"Wholesale": 12, "Web": 18, "Shop": 10},
    "West": {"Wholesale": 10, "Web": 18, "Shop": 12},
}
QUANTITIES = {"Wholesale": (14, 22), "Web": (4, 10), "Shop": (3, 8)}
PRICES = {"Black tea": 14.5, "Green tea": 16.0, "Herbal tea": 12.5, "Oolong": 19.0}

LOST_SEGMENT = ("North", "Wholesale")
SHARE_KEPT = 0.1


class Order(NamedTuple):
    order_id: int
    order_date: date
    region: str
    channel: str
    product: str
    quantity: int
    amount: str


def usual_orders(month: date, region: str, channel: str) -> float:
    growth: float = YEARLY_GROWTH ** (month.year - MONTHS[0].year + (month.month - 1) / 12)
    return ORDERS[region][channel] * SEASON[month.month - 1] * growth


def invent_orders(rng: random.Random) -> list[Order]:
    orders = []
    for month in MONTHS:
        days = monthrange(month.year, month.month)[1]
        for region, channels in ORDERS.items():
            for channel in channels:
                count = usual_orders(month, region, channel) * rng.gauss(1, 0.05)
                if month == MONTHS[-1] and (region, channel) == LOST_SEGMENT:
                    count *= SHARE_KEPT
                for _ in range(round(count)):
                    day = month.replace(day=rng.randint(1, days))
                    product = rng.choice(list(PRICES))
                    quantity = rng.randint(*QUANTITIES[channel])
                    amount = f"{quantity * PRICES[product]:.2f}"
                    orders.append(Order(0, day, region, channel, product, quantity, amount))
    rng.shuffle(orders)
    orders.sort(key=lambda order: order.order_date)
    return [order._replace(order_id=number) for number, order in enumerate(orders, 10_001)]


def spoil(orders: list[Order], rng: random.Random) -> list[Order]:
    """Add the faults. All are before the budget's year, so none is a cause of the fall."""
    orders = list(orders)
    early = [index for index, order in enumerate(orders) if order.order_date.year < BUDGET_YEAR]
    green = [index for index in early if orders[index].product == "Green tea"]
    for index in rng.sample(green, 31):
        orders[index] = orders[index]._replace(product="green tea")
    for index in rng.sample(early, 17):
        orders[index] = orders[index]._replace(channel="N/A")
    index = rng.choice(early)
    orders[index] = orders[index]._replace(quantity=-orders[index].quantity)
    exported_twice = [order for order in orders if order.order_date == date(2024, 3, 12)]
    return sorted([*orders, *exported_twice])


def budget_for(region: str, month: date) -> int:
    """Return the region's usual revenue in that month, to the nearest hundred."""
    price = sum(PRICES.values()) / len(PRICES)
    revenue = sum(
        usual_orders(month, region, channel) * sum(QUANTITIES[channel]) / 2 * price
        for channel in QUANTITIES
    )
    return round(revenue / 100) * 100


def write_orders(path: Path, orders: list[Order]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([Order._fields, *orders])


def write_budget(path: Path) -> None:
    """Write it for people to read: a title, months across, and totals as formulas."""
    months = [date(BUDGET_YEAR, month, 1) for month in range(1, 13)]
    figures = [[budget_for(region, month) for month in months] for region in ORDERS]
    header_row = 3
    total_row = header_row + len(ORDERS) + 1
    total_column = len(months) + 1
    with Workbook(path) as book:
        book.set_properties({"created": datetime(BUDGET_YEAR - 1, 12, 1)})
        bold = book.add_format({"bold": True, "num_format": "#,##0"})
        plain = book.add_format({"num_format": "#,##0"})
        sheet = book.add_worksheet("Budget")
        sheet.write(0, 0, f"Sales budget {BUDGET_YEAR}", book.add_format({"font_size": 14}))
        sheet.write(1, 0, "In euros, before tax")
        headings = ["Region", *(f"{month:%b %Y}" for month in months), "Total"]
        sheet.write_row(header_row, 0, headings, bold)
        sheet.write_column(header_row + 1, 0, [*ORDERS, "Total"], bold)
        for row, line in enumerate(figures, header_row + 1):
            sheet.write_row(row, 1, line, plain)
            cells = xl_range(row, 1, row, len(months))
            sheet.write_formula(row, total_column, f"=SUM({cells})", bold, sum(line))
        totals = [sum(column) for column in zip(*figures, strict=True)]
        for column, total in enumerate([*totals, sum(totals)], 1):
            cells = xl_range(header_row + 1, column, total_row - 1, column)
            sheet.write_formula(total_row, column, f"=SUM({cells})", bold, total)


def main(folder: Path) -> None:
    rng = random.Random(11)
    folder.mkdir(exist_ok=True)
    write_orders(folder / "orders.csv", spoil(invent_orders(rng), rng))
    write_budget(folder / "budget.xlsx")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path("data/meadow_data/samples/tea"))

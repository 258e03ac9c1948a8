"""Two months of sales that are alike, but for what a test does to them."""

import random
from datetime import date, timedelta

JULY, AUGUST = "month = '2024-07'", "month = '2024-08'"
IN_AUGUST = "sold >= '2024-08-01'"
IN_THE_NORTH_ONLINE = f"{IN_AUGUST} AND channel = 'web' AND shop_id IN (1, 2)"
REGIONS = ["north", "north", "south", "south", "east", "east", "west", "west"]
HALVED = f"UPDATE sales SET price = price * 0.5 WHERE {IN_THE_NORTH_ONLINE}"


def sales(change=""):
    draw = random.Random(1)
    days = [date(2024, 7, 1) + timedelta(days=n) for n in range(62)]
    rows = [
        f"({n}, '{days[n % 62]}', {draw.randint(1, 8)}, '{draw.choice(['web', 'till', 'call'])}', "
        f"{draw.randint(1, 4)}, {draw.randint(2000, 4000) / 100})"
        for n in range(3100)
    ]
    shops = [f"({n}, 'Shop {n}', '{region}')" for n, region in enumerate(REGIONS, 1)]
    return f"""
        CREATE TABLE shops (id INTEGER PRIMARY KEY, name VARCHAR(9), region VARCHAR(9));
        CREATE TABLE sales (id INTEGER PRIMARY KEY, sold DATE, shop_id INTEGER,
          channel VARCHAR(9), quantity INTEGER, price DECIMAL(12, 2));
        INSERT INTO shops VALUES {", ".join(shops)};
        INSERT INTO sales VALUES {", ".join(rows)}{change and ";"} {change}"""

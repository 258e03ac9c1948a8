"""Write the two bundled SQLite samples. Every name and figure in them is invented.

The untidy one is the same shop after years of neglect: keys with misleading names, none of
them declared, and values as people type them. docs/sources.md lists its traps.
"""

import random
import sqlite3
import sys
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

CLEAN_SCHEMA = """
CREATE TABLE customers (
  customer_id INTEGER PRIMARY KEY,
  name TEXT NOT NULL,
  segment TEXT NOT NULL,
  city TEXT NOT NULL,
  country TEXT NOT NULL,
  joined_on DATE NOT NULL
);
CREATE TABLE sales_reps (
  rep_id INTEGER PRIMARY KEY,
  name TEXT NOT NULL,
  manager_id INTEGER REFERENCES sales_reps (rep_id) -- NULL for the head of sales
);
CREATE TABLE suppliers (
  supplier_id INTEGER PRIMARY KEY,
  name TEXT NOT NULL,
  country TEXT NOT NULL
);
CREATE TABLE products (
  product_id INTEGER PRIMARY KEY,
  name TEXT NOT NULL,
  category TEXT NOT NULL,
  supplier_id INTEGER NOT NULL REFERENCES suppliers (supplier_id),
  list_price REAL NOT NULL, -- US dollars
  unit_cost REAL NOT NULL -- US dollars
);
CREATE TABLE orders (
  order_id INTEGER PRIMARY KEY,
  customer_id INTEGER NOT NULL REFERENCES customers (customer_id),
  rep_id INTEGER REFERENCES sales_reps (rep_id), -- NULL for web orders
  ordered_at DATETIME NOT NULL,
  status TEXT NOT NULL,
  shipping_fee REAL NOT NULL -- US dollars, once for the whole order
);
CREATE TABLE order_items (
  order_id INTEGER NOT NULL REFERENCES orders (order_id),
  product_id INTEGER NOT NULL REFERENCES products (product_id),
  quantity INTEGER NOT NULL,
  unit_price REAL NOT NULL, -- US dollars, after any discount
  PRIMARY KEY (order_id, product_id)
);
"""

UNTIDY_SCHEMA = """
CREATE TABLE clients (
  id INTEGER, acct_no INTEGER, name TEXT, segment TEXT, city TEXT, country TEXT,
  joined TEXT, credit_limit INTEGER
);
CREATE TABLE staff (badge INTEGER, name TEXT, boss INTEGER);
CREATE TABLE vendors (id INTEGER, code TEXT, name TEXT, country TEXT);
CREATE TABLE catalog (
  sku INTEGER, title TEXT, category TEXT, vendor_id TEXT, price TEXT, cost REAL
);
CREATE TABLE sales (
  id INTEGER, doc_no INTEGER, client_id INTEGER, handled_by INTEGER, sold_at TEXT,
  status TEXT, total REAL
);
CREATE TABLE sale_lines (sale_id INTEGER, item TEXT, qty INTEGER, amount REAL);
"""

CITIES = {
    "United States": ["Austin", "Chicago", "Denver", "Portland"],
    "Germany": ["Berlin", "Köln", "München"],
    "United Kingdom": ["Leeds", "London"],
    "Brazil": ["Recife", "São Paulo"],
    "Canada": ["Montréal", "Toronto"],
    "Japan": ["Osaka", "Sapporo"],
}
GOODS = {
    "Coffee": (14, ["Espresso Beans", "Filter Roast", "Decaf Blend", "Cold Brew Pack"]),
    "Tea": (9, ["Green Tea", "Black Tea", "Chai Mix", "Herbal Tea"]),
    "Equipment": (120, ["Grinder", "Kettle", "Drip Brewer", "Milk Frother"]),
    "Tableware": (18, ["Mug Set", "Teapot", "Carafe", "Serving Tray"]),
    "Snacks": (6, ["Oat Biscuits", "Almond Bar", "Ginger Snaps", "Cocoa Wafers"]),
}
GRADES = {"Everyday": 0.8, "Select": 1.0, "Reserve": 1.6}
ADJECTIVES = "Amber Blue Copper Early Golden Green Little Northern Old Quiet Red Silver Wild"
NOUNS = "Anchor Badger Bridge Comet Fern Harbor Heron Kite Lantern Maple Otter Pebble Willow"
SEGMENTS = ["Cafe", "Hotel", "Office", "Grocer"]
DESKS = "Central North South East West Export Hotels Offices"
STATUSES = {"delivered": 86, "shipped": 5, "cancelled": 6, "refunded": 2.7, "on hold": 0.3}
RESPELLINGS = {"United States": ["USA", "usa", "U.S."], "United Kingdom": ["UK"]}
TYPOS = {"United States": "Untied States", "Germany": "Gemany", "Japan": "Japn"}
OLD_STATUSES = {"delivered": "dlvrd", "cancelled": "cncld", "refunded": "rfnded"}


def invent_shop(rng):
    places = [(city, country) for country, cities in CITIES.items() for city in cities]
    brands = [f"{adjective} {noun}" for adjective in ADJECTIVES.split() for noun in NOUNS.split()]
    firms = rng.sample([(brand, segment) for brand in brands for segment in SEGMENTS], 240)
    customers = []
    for number, (brand, segment) in enumerate(firms, 1):
        joined = datetime(2021, 1, 1) + timedelta(days=rng.randrange(730))
        place = rng.choice(places)
        customers.append((number, f"{brand} {segment}", segment, *place, f"{joined:%Y-%m-%d}"))

    reps = [
        (number, f"{desk} Desk", None if number == 1 else 1 if number < 6 else 2)
        for number, desk in enumerate(DESKS.split(), 1)
    ]
    suppliers = [
        (number, f"{brand} Supply", rng.choice(list(CITIES)))
        for number, brand in enumerate(rng.sample(brands, 12), 1)
    ]
    products = []
    for category, (base, names) in GOODS.items():
        for name in names:
            for grade, factor in GRADES.items():
                price = round(base * factor * rng.uniform(0.8, 1.3) * 4) / 4
                cost = round(price * rng.uniform(0.45, 0.7), 2)
                supplier = rng.randint(1, len(suppliers))
                number = len(products) + 1
                products.append((number, f"{grade} {name}", category, supplier, price, cost))

    # The last customers never order, and the last products never sell.
    appetite = [rng.paretovariate(2) for _ in customers[:-15]]
    minutes = sorted(int(1096 * 1440 * rng.random() ** 0.85) for _ in range(1400))
    orders, items = [], []
    for number, minute in enumerate(minutes, 1):
        [customer] = rng.choices(customers[:-15], appetite)
        [status] = rng.choices(list(STATUSES), list(STATUSES.values()))
        rep = rng.randint(2, len(reps)) if rng.random() < 0.7 else None
        when = f"{datetime(2023, 1, 1) + timedelta(minutes=minute):%Y-%m-%d %H:%M:%S}"
        orders.append((number, customer[0], rep, when, status, rng.choice([0, 4.5, 9, 15])))
        for product in rng.sample(products[:-2], rng.randint(1, 4)):
            price = round(product[4] * rng.choice([1, 1, 1, 0.9, 0.8]), 2)
            items.append((number, product[0], rng.randint(1, 3 if price > 60 else 12), price))
    return {
        "customers": customers,
        "sales_reps": reps,
        "suppliers": suppliers,
        "products": products,
        "orders": orders,
        "order_items": items,
    }


def neglect(shop, rng):
    def mistyped(text, share):
        if rng.random() >= share:
            return text
        return rng.choice([text.upper(), text.title(), f"{text} ", *RESPELLINGS.get(text, [])])

    accounts = rng.sample(range(40_000, 49_999), len(shop["customers"]))
    clients = []
    for number, name, segment, city, country, joined in shop["customers"]:
        if number % 40 == 0:
            name = clients[number - 30][2]
        clients.append(
            (
                number,
                accounts[number - 1],
                name,
                "N/A" if rng.random() < 0.06 else segment,
                city,
                mistyped(country, 0.25),
                f"{datetime.fromisoformat(joined):%d/%m/%Y}",
                -1 if rng.random() < 0.15 else rng.randint(2, 40) * 250,
            )
        )

    totals = {order[0]: order[5] for order in shop["orders"]}
    for order, _, quantity, price in shop["order_items"]:
        totals[order] += quantity * price
    sales = []
    for number, customer, rep, when, status, _ in shop["orders"]:
        account = 99_999 if rng.random() < 0.02 else accounts[customer - 1]
        row = (account, rep and 700 + rep, when, mistyped(status, 0.08), round(totals[number], 2))
        sales.append((number, 500_000 + number * 3, *row))
    return {
        "clients": clients,
        "staff": [(700 + n, name, boss and 700 + boss) for n, name, boss in shop["sales_reps"]],
        "vendors": [(n, f"V-{n * 7:03}", name, land) for n, name, land in shop["suppliers"]],
        "catalog": [
            (2000 + n, name, category, f"V-{vendor * 7:03}", f"{price:.2f}", cost)
            for n, name, category, vendor, price, cost in shop["products"]
        ],
        "sales": sales,
        "sale_lines": [
            (500_000 + order * 3, str(2000 + product), quantity, round(quantity * price, 2))
            for order, product, quantity, price in shop["order_items"]
        ],
    }


def slip(untidy, rng):
    """A few cells that nobody could guess without looking. None is among a table's first rows."""

    def change(table, column, rewrite, share, applies=lambda row: True):
        rows = untidy[table]
        places = [
            n for n, row in enumerate(rows) if n >= 5 and applies(row) and rewrite(row[column])
        ]
        for n in rng.sample(places, max(1, round(share * len(places)))):
            rows[n] = (*rows[n][:column], rewrite(rows[n][column]), *rows[n][column + 1 :])

    for country, typo in TYPOS.items():
        change("clients", 5, {country: typo}.get, 0.15)
    change("clients", 4, {"München": "MÃ¼nchen"}.get, 0.3)
    change("clients", 3, {"N/A": "not given"}.get, 0.4)
    change("clients", 6, lambda day: day.endswith("/03/2022") and f"{day[:2]} Mar 2022", 0.3)
    for status, short in OLD_STATUSES.items():
        change("sales", 5, {status: short}.get, 0.12, lambda row: row[4] < "2025")
    change("catalog", 2, {"Coffee": "Cofee"}.get, 0.3)
    dearest = max((row[4] for row in untidy["catalog"]), key=float)
    change("catalog", 4, {dearest: f"USD {dearest}"}.get, 1)
    change("vendors", 3, {"Japan": "Nippon"}.get, 0.5)
    return untidy


def write(path, schema, tables):
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(schema)
        for name, rows in tables.items():
            marks = ", ".join("?" * len(rows[0]))
            connection.executemany(f"INSERT INTO {name} VALUES ({marks})", rows)
        connection.commit()


def main(folder):
    rng = random.Random(7)
    shop = invent_shop(rng)
    write(folder / "sales.sqlite", CLEAN_SCHEMA, shop)
    write(folder / "untidy_sales.sqlite", UNTIDY_SCHEMA, slip(neglect(shop, rng), rng))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path("data/meadow_data/samples"))

"""An invented warehouse: a small shop among 300 other tables and 20 slow views."""

from collections.abc import Iterator

_AREAS = "billing crm fleet hr ledger marketing payroll stock support survey"
_THINGS = (
    "account audit batch campaign channel contract device event import invoice job lead log "
    "message note payment period plan policy quota rate region report request rule session "
    "shift ticket vendor voucher"
)
_SHOP = """
CREATE TABLE regions (id int PRIMARY KEY, name text);
INSERT INTO regions VALUES (1, 'Andes'), (2, 'Baltic'), (3, 'Sahel');
CREATE TABLE customers (id int PRIMARY KEY, name text, country text, region_id int);
INSERT INTO customers SELECT n, CASE n WHEN 77 THEN 'Quillfeather Ltd' ELSE 'Buyer ' || n END,
  (ARRAY['Peru', 'Latvia', 'Mali', 'Chile'])[n % 4 + 1], n % 3 + 1 FROM generate_series(1, 400) n;
CREATE TABLE categories (id int PRIMARY KEY, name text);
INSERT INTO categories VALUES (1, 'Beverages'), (2, 'Seafood'), (3, 'Grains');
CREATE TABLE products (id int PRIMARY KEY, name text, category_id int, price numeric(8, 2));
INSERT INTO products SELECT n, 'Article ' || n, n % 3 + 1, n FROM generate_series(1, 90) n;
CREATE TABLE orders (id int PRIMARY KEY, customer_id int, status text, ordered_on date);
INSERT INTO orders SELECT n, n % 400 + 1, (ARRAY['shipped', 'cancelled', 'open'])[n % 3 + 1],
  date '2023-01-01' + n % 900 FROM generate_series(1, {orders}) n;
CREATE TABLE order_items (order_id int, product_id int, quantity int);
INSERT INTO order_items SELECT n / 2 + 1, n % 90 + 1, n % 7 + 1
  FROM generate_series(0, 2 * {orders} - 1) n;
"""

QUESTIONS = {
    "Which customers in Peru have the most cancelled orders?": (
        {"customers", "orders"},
        ["'Peru'", "'cancelled'"],
    ),
    "What quantity of Seafood products did Quillfeather order?": (
        {"customers", "orders", "order_items", "products", "categories"},
        ["'Seafood'", "'Quillfeather Ltd'"],
    ),
    "What do we know about Zanzibar?": ({"fleet_vendor"}, ["'Zanzibar Freight'"]),
    "Show the sales summary for Baltic": ({"regions"}, ["'Baltic'"]),
}
"""Each with the tables and the values that a model must be shown."""


def statements(orders: int, rows: int, others: int = 300, views: int = 20) -> Iterator[str]:
    yield _SHOP.format(orders=orders)
    names = [f"{area}_{thing}" for thing in reversed(_THINGS.split()) for area in _AREAS.split()]
    for place, name in enumerate(names[:others]):
        parent = names[max(0, place - 10)]
        yield f"""CREATE TABLE {name} (id int PRIMARY KEY, {parent}_id int, code text, label text,
              state text, amount numeric(10, 2), created timestamp);
            INSERT INTO {name} SELECT n, n % 50 + 1, 'K{place}-' || n, md5(n || '{name}'),
              (ARRAY['new', 'held', 'done'])[n % 3 + 1], n * 1.5,
              timestamp '2024-01-01' + n * interval '1 hour' FROM generate_series(1, {rows}) n"""
    yield "UPDATE fleet_vendor SET label = 'Zanzibar Freight' WHERE id = 3"
    for number in range(1, views + 1):
        yield f"""CREATE VIEW sales_summary_{number} AS
            SELECT sum(a.quantity * b.quantity + c.id) AS sales FROM order_items a, order_items b,
              orders c"""
    yield "ANALYZE"

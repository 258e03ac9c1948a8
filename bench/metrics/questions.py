"""Model-labelled questions on the sample's metrics. Each gold query reads the real tables."""

_LINES = (
    "FROM order_items i JOIN orders o USING (order_id) JOIN customers c USING (customer_id) "
    "JOIN products p USING (product_id) JOIN suppliers s USING (supplier_id)"
)
_ORDERS = "FROM orders o JOIN customers c USING (customer_id)"
_SOLD = "sum(quantity * unit_price)"
_NET = "sum(quantity * unit_price * (status NOT IN ('cancelled', 'refunded')))"
_MEAN = f"{_SOLD} / count(DISTINCT order_id)"
_YEAR = "substr(ordered_at, 1, 4)"

TO_TUNE_ON = {
    "What was revenue in 2023?": f"SELECT {_SOLD} {_LINES} WHERE {_YEAR} = '2023'",
    "Revenue by customer city?": f"SELECT city, {_SOLD} {_LINES} GROUP BY 1",
    "Which product had the lowest net revenue?": (
        f"SELECT p.name {_LINES} GROUP BY 1 ORDER BY {_NET} LIMIT 1"
    ),
    "Average order value for Cafe customers?": f"SELECT {_MEAN} {_LINES} WHERE segment = 'Cafe'",
}

TO_REPORT = {
    "What is our total revenue?": f"SELECT {_SOLD} {_LINES}",
    "Show revenue for each product category.": f"SELECT category, {_SOLD} {_LINES} GROUP BY 1",
    "Who are our top 3 customers by revenue?": (
        f"SELECT c.name {_LINES} GROUP BY customer_id ORDER BY {_SOLD} DESC LIMIT 3"
    ),
    "How much revenue did Tea bring in during 2025?": (
        f"SELECT {_SOLD} {_LINES} WHERE category = 'Tea' AND {_YEAR} = '2025'"
    ),
    "Revenue in each month of 2024": (
        f"SELECT {_SOLD} {_LINES} WHERE {_YEAR} = '2024' GROUP BY substr(ordered_at, 1, 7)"
    ),
    "Break revenue down by the supplier's country.": (
        f"SELECT s.country, {_SOLD} {_LINES} GROUP BY 1"
    ),
    "Which categories have revenue above 90000?": (
        f"SELECT category {_LINES} GROUP BY 1 HAVING {_SOLD} > 90000"
    ),
    "What was net revenue in 2024?": f"SELECT {_NET} {_LINES} WHERE {_YEAR} = '2024'",
    "Net revenue per customer segment": f"SELECT segment, {_NET} {_LINES} GROUP BY 1",
    "How much net revenue came from customers in Japan?": (
        f"SELECT {_NET} {_LINES} WHERE c.country = 'Japan'"
    ),
    "Give net revenue for the second quarter of 2025.": (
        f"SELECT {_NET} {_LINES} WHERE ordered_at >= '2025-04' AND ordered_at < '2025-07'"
    ),
    "Which supplier accounts for the most net revenue?": (
        f"SELECT s.name {_LINES} GROUP BY 1 ORDER BY {_NET} DESC LIMIT 1"
    ),
    "Compare revenue and net revenue year by year.": (
        f"SELECT {_SOLD}, {_NET} {_LINES} GROUP BY {_YEAR}"
    ),
    "Number of orders placed in each year?": f"SELECT count(*) {_ORDERS} GROUP BY {_YEAR}",
    "How many orders placed by Hotel customers were cancelled?": (
        f"SELECT count(*) {_ORDERS} WHERE segment = 'Hotel' AND status = 'cancelled'"
    ),
    "List orders placed and revenue for every segment.": (
        f"SELECT segment, count(DISTINCT order_id), {_SOLD} {_LINES} GROUP BY 1"
    ),
    "What is the average order value?": f"SELECT {_MEAN} {_LINES}",
    "How has average order value changed from year to year?": (
        f"SELECT {_MEAN} {_LINES} GROUP BY {_YEAR}"
    ),
    "In which customer country is the average order value highest?": (
        f"SELECT c.country {_LINES} GROUP BY 1 ORDER BY {_MEAN} DESC LIMIT 1"
    ),
    "Average order value in December 2024": (
        f"SELECT {_MEAN} {_LINES} WHERE ordered_at LIKE '2024-12%'"
    ),
}

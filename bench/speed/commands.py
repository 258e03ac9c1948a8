"""How long the command takes from start to end."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench.speed.process import MEADOW, asking, medians, python
from tests.scripted import fenced

QUERY = (
    "SELECT c.country, round(sum(i.quantity * i.unit_price), 2) AS revenue FROM customers c "
    "JOIN orders o USING (customer_id) JOIN order_items i USING (order_id) "
    "WHERE o.status = 'delivered' GROUP BY 1 ORDER BY 2 DESC"
)
QUESTION = "What is the revenue of delivered orders by country?"

# With the same settings as Meadow's, without which it would first try to download prices.
_ONE_CALL = """
import os, sys
os.environ.update(LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION")
import litellm
for _ in litellm.completion(
    "openai/scripted", [{"role": "user", "content": "Hello"}], api_base=sys.argv[1], api_key="key",
    stream=True, stream_options={"include_usage": True},
):
    pass
"""


def measure(scratch: Path, server: Any) -> Iterator[str]:
    server.always_says(fenced(QUERY))
    quick: dict[str, list[object]] = {
        "Python alone": python("pass"),
        "--help": [MEADOW, "--help"],
        "meadow sql": [MEADOW, "sql", "sample:sales", QUERY],
        "A cached answer": asking("sample:sales", QUESTION, server),
    }
    for name, seconds in medians(quick, times=9).items():
        yield f"{name}: {seconds:.2f} s"
    slow = {
        "script": python(_ONE_CALL, server.url()),
        "meadow": asking("sample:sales", QUESTION, server, "--no-cache"),
    }
    script, ours = medians(slow, times=5).values()
    yield (
        f"An uncached answer: {ours:.2f} s, "
        f"{ours / script:.2f} times one bare litellm call's {script:.2f} s"
    )

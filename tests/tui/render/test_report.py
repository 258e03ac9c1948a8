"""The report in HTML, and a chart saved alone. Every model reply here is scripted."""

from html.parser import HTMLParser

import pytest

from meadow_agents.history.folder import summaries
from meadow_data import Finding
from meadow_data.checks.review import RULES
from meadow_tui.render.report.cautions import in_plain_words
from tests.databases import connect, create
from tests.scripted import fenced

NASTY = "<script>alert(1)</script> $\\frac{a}{b}$ & _x"
ROWS = ", ".join(f"('shop {n}', {1000 * n}.5)" for n in range(1, 40))
SCRIPT = f"CREATE TABLE t (shop TEXT, sold REAL); INSERT INTO t VALUES {ROWS}, ('{NASTY}', 99000)"
RANKED = "SELECT shop, sum(sold) AS sold FROM t GROUP BY 1 ORDER BY 2 DESC"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def shops(tmp_path):
    return create(tmp_path / "shops.db", "sqlite", SCRIPT)


@pytest.fixture
def export(meadow, shops, server, tmp_path):
    server.will_say(fenced(RANKED, "Assumption: <b>all</b> years"), "Cannot answer: no costs")
    server.will_say(fenced("SELECT count(*) AS shops FROM t"))
    for place, question in enumerate(["Who sells <i>most</i>?", "Costs?", "How many shops?"]):
        resumed = ["--resume=last"] if place else []
        meadow(shops, *server.flags(), "--auto-advance", "--instruction", question, *resumed)

    def run(*flags):
        done = meadow("history", "export", summaries()[0].id, tmp_path / "r.html", *flags)
        return Page(tmp_path / "r.html") if done.status == 0 else done

    return run


def test_findings_come_first_and_text_stays_text(export):
    page = export()
    assert page.text.index("Shops: 40.") < page.text.index("Sold by shop")
    assert page.text.count(NASTY) == 3
    assert not {"script", "b", "i", "img", "link"} & {*page.tags}
    assert ("svg" in page.tags, "details" in page.tags) == (True, True)
    assert all(link.startswith("#") for link in page.links)
    for words in ("39,000.50", "The first 12 of 40 rows.", "<b>all</b> years", "shops.db", RANKED):
        assert words in page.text
    assert not any(word in page.text for word in ("Costs?", "first model", "Step"))


def test_a_warning_is_in_plain_words_and_its_sql_is_folded_away(meadow, tmp_path):
    inflated = "SELECT sum(shipping_fee) FROM orders JOIN order_items USING (order_id)"
    meadow("sql", "sample:sales", inflated, "-o", tmp_path / "r.html")
    shown, _, folded = Page(tmp_path / "r.html").text.partition("How this was worked out")
    assert "counted more than once, so the figures may be too high. A correction would" in shown
    assert ("order_items" in shown, "repeats" in folded) == (False, True)


def test_every_rule_has_plain_words_but_those_that_speak_of_the_data():
    as_they_are = {r for r in RULES if in_plain_words(Finding(r, "note", "Its own.")) == "Its own."}
    assert as_they_are == {"file_doubts", "time_zone", "uneven_periods"}


def test_the_user_picks_the_questions(export):
    assert "Those that have one: 1, 3" in export("--question=2").err
    assert "Who sells" not in export("--question=3").text


@pytest.mark.parametrize("fate", ["changed", "gone"])
def test_rows_that_no_longer_fit_the_words_are_not_drawn(export, shops, fate):
    with connect(shops, "sqlite") as connection:
        connection.execute("UPDATE t SET sold = 1 WHERE shop = 'shop 39'")
    if fate == "gone":
        shops.unlink()
    page = export()
    assert ("svg" in page.tags, "The first 10 of 40 rows." in page.text) == (False, True)
    assert "39,000.50" in page.text


def test_a_saved_analysis_writes_one(meadow, shops, tmp_path):
    meadow(shops, "--auto-advance", "--instruction", RANKED)
    assert meadow("memory", "save", shops, "ranked").status == 0
    assert meadow("run", shops, "ranked", "-o", tmp_path / "r.html").status == 0
    assert "has the highest sold, 99,000" in Page(tmp_path / "r.html").text


@pytest.mark.parametrize(("name", "start"), [("c.svg", b"<?xml"), ("c.png", b"\x89PNG")])
def test_a_chart_is_saved_alone(meadow, shops, tmp_path, name, start):
    assert meadow("sql", shops, RANKED, "-o", tmp_path / name).status == 0
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize("kind", ["grouped", "stacked", "heatmap", "line", "scatter", "histogram"])
def test_every_kind_of_chart_is_a_picture(meadow, server, tmp_path, kind):
    sql = (
        "SELECT substr(ordered_at, 1, 4) AS year, status, count(*) AS n, sum(shipping_fee) AS fee "
        "FROM orders GROUP BY 1, 2"
    )
    server.will_say(fenced(sql, f"Chart: {kind}"))
    asking = ["--auto-advance", "--instruction", "Orders", "-o", tmp_path / "c.svg"]
    assert meadow("sample:sales", *server.flags(), *asking).status == 0
    drawn = (tmp_path / "c.svg").read_text()
    assert ("<text" in drawn, "does not fit" in drawn) == (True, False)

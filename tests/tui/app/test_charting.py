"""Keys change a chart's columns and pivot a view."""

from tests.tui.app.driver import app_for, do, drive, screen_text, until

SALES = "region,year,sales,units\nWest,2023,50,5\nWest,2024,70,6\nEast,2023,30,9\nEast,2024,20,2\n"


def app_on(tmp_path):
    (tmp_path / "t.csv").write_text(SALES)
    return app_for(sources=[str(tmp_path / "t.csv")])


def test_a_chart_that_is_changed_and_kept_is_the_one_in_the_chat(tmp_path):
    app = app_on(tmp_path)

    async def script(pilot):
        await do(
            pilot, "SELECT region, sum(sales) AS sales, sum(units) AS units FROM t GROUP BY 1", "f6"
        )
        await until(pilot, lambda: "bar; x: region; y: sales" in screen_text(app))
        await pilot.press("y")
        await until(pilot, lambda: "bar; x: region; y: units" in screen_text(app))
        await do(pilot, "enter")
        await until(pilot, lambda: "Units by region" in screen_text(app))
        assert "y: units" not in screen_text(app)

    drive(app, script)


def test_a_view_is_pivoted(tmp_path):
    app = app_on(tmp_path)

    async def script(pilot):
        await do(pilot, "SELECT * FROM t", "/pivot", "enter")
        await until(pilot, lambda: "with year across" in screen_text(app))
        await until(pilot, lambda: "East 30 20" in " ".join(screen_text(app).split()))

    drive(app, script)

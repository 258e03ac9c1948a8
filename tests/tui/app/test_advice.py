"""In the app, a message names the app's own way out, and not a command-line option."""

import pytest

from tests.scripted import Refusal
from tests.tui.app.driver import NARROW, app_for, do, drive, screen_text


def shown(app):
    return " ".join(screen_text(app).replace("│", " ").split())


def test_a_note_on_a_file_keeps_its_facts_and_names_no_option(tmp_path):
    (tmp_path / "t.csv").write_text("day,amount\n03/04/2024,1\n05/06/2024,2\n")

    async def script(pilot):
        await do(pilot)
        assert "day and month are ambiguous" in shown(pilot.app)
        assert "It was read" in shown(pilot.app) and "/notes" in shown(pilot.app)
        assert "--" not in shown(pilot.app)
        await do(pilot, "/notes")
        assert "ambiguous" in shown(pilot.app) and "--" not in shown(pilot.app)

    drive(app_for(sources=(str(tmp_path / "t.csv"),)), script, NARROW)


@pytest.mark.parametrize("status", [401, 404])
def test_a_models_failure_points_to_setup(server, shop_file, status):
    server.always_says(Refusal(status, "No."))

    async def script(pilot):
        await do(pilot, "How many orders are there?")
        assert "Type /setup" in shown(pilot.app) and " --" not in shown(pilot.app)

    drive(app_for(server, sources=(str(shop_file),)), script, NARROW)

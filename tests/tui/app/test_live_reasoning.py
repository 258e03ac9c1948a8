"""A model's reasoning, as the chat shows it."""

from meadow_tui.app.main import MeadowApp
from meadow_tui.setup.settings import Settings
from tests.agents.llm.provider_servers import SILENCE, Reply, openai_chunk, remote  # noqa: F401
from tests.tui.app.driver import drive, screen_text, until


def test_reasoning_is_counted_on_screen_before_the_reply_begins(remote):  # noqa: F811
    remote.will_send(Reply([openai_chunk(reasoning_content="Count them."), SILENCE]))
    settings = Settings.from_options(model="openai/scripted", api_base=remote.url)

    async def script(pilot):
        await until(pilot, lambda: "11 of 200,000 characters" in screen_text(pilot.app))
        assert "Count them." not in screen_text(pilot.app)

    drive(MeadowApp(settings, "How many orders?"), script)

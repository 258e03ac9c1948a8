"""The first run, and choosing a model at any time."""

import asyncio
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from textual.app import App

from meadow_agents.llm.provider import preload
from meadow_agents.llm.weights import Weights, is_installed, not_installed
from meadow_data import MeadowError
from meadow_tui.app import look
from meadow_tui.app.dialogs.basic import Menu, ask
from meadow_tui.app.dialogs.form import Field, Form, Job
from meadow_tui.app.engine import Engine
from meadow_tui.render import wording
from meadow_tui.setup import providers
from meadow_tui.setup.config import Config, update_config
from meadow_tui.setup.providers import HOSTED, LOCAL_SERVERS, WHAT_IS_SENT, Choice, Provider
from meadow_tui.tour import tour_settings

_WAYS = {
    "hosted": "A hosted provider\nThe best answers. It needs an API key or a cloud sign-in.",
    "server": "A local server\nOllama, LM Studio or the like. Nothing goes to a provider.",
    "embedded": "The embedded model\nOne download, then it works offline. No key.",
    "tour": "Take the tour first\nA replay of a worked example. No model.",
    "none": "No model\nRun your own SQL, and do not ask again.",
}
_KEY_IS_KEPT = (
    "The key is tested, then kept in the system keyring or in a file that only you can read."
)
_EMBEDDED = {
    "local": "Qwen2.5-Coder 7B\nAbout 4.7 GB. For machines with 16 GB of memory.",
    "local/small": "Qwen2.5-Coder 1.5B\nAbout 1.1 GB. Faster, and wrong far more often.",
    "other": "Another GGUF file\nOn this machine, or on Hugging Face.",
}


async def first_run(
    app: App[None],
    engine: Engine,
    greet: Callable[[], None],
    to_download: Sequence[Weights],
    is_first: bool,
) -> None:
    for weights in to_download:
        await _download(app, weights)
    settings = engine.settings
    if not is_first or settings.has_model or settings.resume or not settings.config.offer_setup:
        return
    if provider := providers.key_to_offer(settings.config):
        answer = await ask(app, _offer(provider))
        if answer == "use":
            offered = Choice(provider.small, provider.large)
            if choice := await _tried(app, provider.title, offered):
                await _use(app, engine, greet, choice)
                return
        if answer == "decline":
            with look.errors_noted(app):
                _adopt_config(engine, providers.decline(settings.config))
    await do_setup(app, engine, greet)


def _offer(provider: Provider) -> Menu:
    small, large = (name.split("/")[-1] for name in (provider.small, provider.large))
    words = (
        f"{provider.variable} is set. With it, Meadow would ask {small} first and {large} on "
        f"doubt, at your expense.\n\n{provider.title} would be sent {WHAT_IS_SENT}. Each model "
        "is tried now with one short line. Nothing about your data is sent until you ask."
    )
    return Menu(
        f"Use your {provider.title} key?",
        words,
        {"use": "Yes, use it", "decline": "No, show the other ways"},
        has_default=False,
    )


async def do_setup(app: App[None], engine: Engine, greet: Callable[[], None]) -> None:
    engine.require_idle()
    words = "To ask in plain words, Meadow needs a model. /setup brings this page back."
    flows = {"hosted": _hosted, "server": _server, "embedded": _embedded}
    while way := await ask(app, Menu("Set up a model", words, _WAYS)):
        if way == "tour":
            return do_tour(engine)
        if way == "none":
            return _adopt_config(
                engine, update_config(lambda config: config.update(offer_setup=False))
            )
        with look.errors_noted(app):
            if choice := await flows[way](app):
                return await _use(app, engine, greet, choice)
    return None


def do_tour(engine: Engine) -> None:
    engine.connect(tour_settings(engine.own_settings))


async def _hosted(app: App[None]) -> Choice | None:
    preload()
    known = {provider.title: provider for provider in HOSTED}
    options = {**{title: title for title in known}, "other": "Another that litellm knows"}
    title = await ask(app, Menu("Which provider?", "", options))
    if title is None:
        return None
    provider = known.get(title, Provider("The provider", "", "", ""))
    needs_key = bool(provider.variable and not os.environ.get(provider.variable))

    def try_out(job: Job) -> Choice:
        key, small, large = ["", *job.texts] if provider.sign_in else job.texts
        if not small:
            raise MeadowError("Give a model, as provider/name.")
        if needs_key and not key:
            raise MeadowError("Give the key.")
        job.report("Trying the models…")
        return Choice(small, large, key=key).try_out(job.cancel)

    words = f"{provider.title} will be sent {WHAT_IS_SENT}. {provider.sign_in or _KEY_IS_KEPT}"
    fields = [Field("Model", provider.small), Field("Large model", provider.large)]
    if not provider.sign_in:
        fields.insert(0, Field("API key", is_secret=True))
        if not needs_key:
            own = provider.variable or "the provider's own variable or sign-in"
            words += f" Leave it empty to use {own}."
    return await ask(app, Form(options[title], words, fields, try_out, "tests it"))


async def _server(app: App[None]) -> Choice | None:
    preload()
    options = {
        **{name: name for name in LOCAL_SERVERS},
        "other": "Another OpenAI-compatible server",
    }
    kind = await ask(app, Menu("Which server?", "", options))
    if kind is None:
        return None

    def look_there(job: Job) -> tuple[str, str, list[str]]:
        address, key = job.texts
        return address.rstrip("/"), key, providers.models_at(address, key)

    fields = [Field("Address", LOCAL_SERVERS.get(kind, "")), Field("Key, if any", is_secret=True)]
    words = "Start the server first. Its address usually ends in /v1."
    found = await ask(app, Form(options[kind], words, fields, look_there, "lists its models"))
    if found is None:
        return None
    address, key, names = found
    name = await ask(app, Menu("Which model?", "", {name: name for name in names}))
    choice = Choice(f"openai/{name}", api_base=address, key=key)
    return await _tried(app, name, choice) if name else None


async def _tried(app: App[None], title: str, choice: Choice) -> Choice | None:
    """Returns the choice once its models have answered, or None if the user goes back."""
    form = Form(title, "Trying the model.", [], lambda job: choice.try_out(job.cancel))
    return await ask(app, form)


async def _embedded(app: App[None]) -> Choice | None:
    if not is_installed():
        raise MeadowError(not_installed())
    name = await ask(app, Menu("Which model?", "", _EMBEDDED))
    if name == "other":
        words = "A file's path, or OWNER/REPOSITORY/FILE.gguf on Hugging Face."
        name = await ask(app, Form("GGUF file", words, [Field("File")], _gguf_name, "goes on"))
    return Choice(name) if name and await _download(app, Weights.named(name)) else None


def _gguf_name(job: Job) -> str:
    weights = Weights.named(f"local/{job.texts[0]}")
    return weights.name if weights.repository else f"local/{Path(weights.file).resolve()}"


async def _download(app: App[None], weights: Weights) -> bool:
    """Whether the file is here afterwards."""
    if await asyncio.to_thread(lambda: weights.path):
        return True
    title = "The embedded model"
    size = await ask(
        app, Form(title, "Asking Hugging Face for its size.", [], lambda _: weights.size())
    )
    if size is None:
        return False

    def fetch(job: Job) -> bool:
        def report(here: int) -> None:
            job.report(f"{wording.size(here)} of {wording.size(size)}", here / max(size, 1))

        weights.download(report, job.cancel)
        return True

    words = f"{wording.download_question(weights, size)} After that it works offline."
    return bool(await ask(app, Form(title, words, [], fetch, "downloads")))


async def _use(app: App[None], engine: Engine, greet: Callable[[], None], choice: Choice) -> None:
    try:
        config, said = await asyncio.to_thread(choice.keep)
        own = engine.own_settings.with_models_of(config)
    except MeadowError as error:
        own, said = choice.for_this_run(engine.own_settings), f"In use until you quit. {error}"
    engine.own_settings = own
    look.note(app, said)
    if engine.session is None or engine.settings.is_tour:
        engine.connect(replace(own, resume=None))
        return
    settings = replace(
        engine.settings, every_role=own.every_role, roles=own.roles, config=own.config
    )
    await asyncio.to_thread(engine.session.use_models_of, settings)
    preload()
    greet()


def _adopt_config(engine: Engine, config: Config) -> None:
    engine.own_settings = replace(engine.own_settings, config=config)

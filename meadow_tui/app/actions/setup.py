"""The dialogs that set up a model, on the first run or on /setup."""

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

_SETUP_OPTIONS = {
    "hosted": "A hosted provider\nThe best answers. It needs an API key or a cloud sign-in.",
    "server": "A local server\nOllama, LM Studio or the like. Nothing goes to a provider.",
    "embedded": "The embedded model\nOne download, then it works offline. No key.",
    "tour": "Take the tour first\nA replay of a worked example. No model.",
    "none": "No model\nRun your own SQL, and do not ask again.",
}
_KEY_STORAGE_NOTE = (
    "The key is tested, then kept in the system keyring or in a file that only you can read."
)
_EMBEDDED_OPTIONS = {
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
    """Offer to download missing weights, and to set up a model if none is configured.

    Setup is offered only for the app's first session (`is_first`). If a provider's API key is in
    the environment, that provider is offered first.
    """
    for weights in to_download:
        await _download(app, weights)
    settings = engine.settings
    if not is_first or settings.has_model or settings.resume or not settings.config.offer_setup:
        return
    if provider := providers.key_to_offer(settings.config):
        answer = await ask(app, _use_key_menu(provider))
        if answer == "use":
            offered = Choice(provider.small, provider.large)
            if choice := await _test_choice(app, provider.title, offered):
                await _apply_choice(app, engine, greet, choice)
                return
        if answer == "decline":
            with look.errors_noted(app):
                _adopt_config(engine, providers.decline(settings.config))
    await do_setup(app, engine, greet)


def _use_key_menu(provider: Provider) -> Menu:
    """Return a menu that asks whether to use the provider's key from the environment."""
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
    """Show the setup menu until a model is chosen or the user leaves."""
    engine.require_idle()
    words = "To ask in plain words, Meadow needs a model. /setup brings this page back."
    flows = {"hosted": _choose_hosted, "server": _choose_server, "embedded": _choose_embedded}
    while option := await ask(app, Menu("Set up a model", words, _SETUP_OPTIONS)):
        if option == "tour":
            return do_tour(engine)
        if option == "none":
            config = update_config(lambda document: document.update(offer_setup=False))
            return _adopt_config(engine, config)
        with look.errors_noted(app):
            if choice := await flows[option](app):
                return await _apply_choice(app, engine, greet, choice)
    return None


def do_tour(engine: Engine) -> None:
    """Switch to the guided tour."""
    engine.connect(tour_settings(engine.user_settings))


async def _choose_hosted(app: App[None]) -> Choice | None:
    preload()
    providers_by_title = {provider.title: provider for provider in HOSTED}
    options = {title: title for title in providers_by_title}
    options["other"] = "Another provider, by its litellm name"
    title = await ask(app, Menu("Which provider?", "", options))
    if title is None:
        return None
    provider = providers_by_title.get(title, Provider("The provider", "", "", ""))
    needs_key = bool(provider.variable and not os.environ.get(provider.variable))

    def test_models(job: Job) -> Choice:
        if provider.sign_in:
            key = ""
            small, large = job.texts
        else:
            key, small, large = job.texts
        if not small:
            raise MeadowError("Give a model, as provider/name.")
        if needs_key and not key:
            raise MeadowError("Give the key.")
        job.report("Trying the models…")
        return Choice(small, large, key=key).try_out(job.cancel)

    words = f"{provider.title} will be sent {WHAT_IS_SENT}. {provider.sign_in or _KEY_STORAGE_NOTE}"
    fields = [Field("Model", provider.small), Field("Large model", provider.large)]
    if not provider.sign_in:
        fields.insert(0, Field("API key", is_secret=True))
        if not needs_key:
            default_key = provider.variable or "the provider's own variable or sign-in"
            words += f" Leave it empty to use {default_key}."
    return await ask(app, Form(options[title], words, fields, test_models, "tests it"))


async def _choose_server(app: App[None]) -> Choice | None:
    preload()
    options = {
        **{name: name for name in LOCAL_SERVERS},
        "other": "Another OpenAI-compatible server",
    }
    kind = await ask(app, Menu("Which server?", "", options))
    if kind is None:
        return None

    def list_models(job: Job) -> tuple[str, str, list[str]]:
        address, key = job.texts
        return address.rstrip("/"), key, providers.models_at(address, key)

    fields = [Field("Address", LOCAL_SERVERS.get(kind, "")), Field("Key, if any", is_secret=True)]
    words = "Start the server first. Its address usually ends in /v1."
    listing = await ask(app, Form(options[kind], words, fields, list_models, "lists its models"))
    if listing is None:
        return None
    address, key, names = listing
    name = await ask(app, Menu("Which model?", "", {name: name for name in names}))
    choice = Choice(f"openai/{name}", api_base=address, key=key)
    return await _test_choice(app, name, choice) if name else None


async def _test_choice(app: App[None], title: str, choice: Choice) -> Choice | None:
    """Test the choice's models. Return it once they answer, or None if the user goes back."""
    form = Form(title, "Trying the model.", [], lambda job: choice.try_out(job.cancel))
    return await ask(app, form)


async def _choose_embedded(app: App[None]) -> Choice | None:
    if not is_installed():
        raise MeadowError(not_installed())
    name = await ask(app, Menu("Which model?", "", _EMBEDDED_OPTIONS))
    if name == "other":
        words = "A file's path, or OWNER/REPOSITORY/FILE.gguf on Hugging Face."
        name = await ask(app, Form("GGUF file", words, [Field("File")], _gguf_name, "goes on"))
    if name and await _download(app, Weights.named(name)):
        return Choice(name)
    return None


def _gguf_name(job: Job) -> str:
    weights = Weights.named(f"local/{job.texts[0]}")
    return weights.name if weights.repository else f"local/{Path(weights.file).resolve()}"


async def _download(app: App[None], weights: Weights) -> bool:
    """Offer to download the weights if they are missing. Return whether they are now on disk."""
    if await asyncio.to_thread(lambda: weights.path):
        return True
    title = "The embedded model"
    size = await ask(
        app, Form(title, "Asking Hugging Face for its size.", [], lambda _: weights.size())
    )
    if size is None:
        return False

    def fetch(job: Job) -> bool:
        def report(downloaded: int) -> None:
            job.report(
                f"{wording.size(downloaded)} of {wording.size(size)}", downloaded / max(size, 1)
            )

        weights.download(report, job.cancel)
        return True

    words = f"{wording.download_question(weights, size)} After that it works offline."
    return bool(await ask(app, Form(title, words, [], fetch, "downloads")))


async def _apply_choice(
    app: App[None], engine: Engine, greet: Callable[[], None], choice: Choice
) -> None:
    """Save the choice of models, and switch to them. If saving fails, use them until exit."""
    try:
        config, message = await asyncio.to_thread(choice.keep)
        user_settings = engine.user_settings.with_models_of(config)
    except MeadowError as error:
        user_settings = choice.for_this_run(engine.user_settings)
        message = f"In use until you quit. {error}"
    engine.user_settings = user_settings
    look.note(app, message)
    if engine.session is None or engine.settings.is_tour:
        engine.connect(replace(user_settings, resume=None))
        return
    settings = replace(
        engine.settings,
        every_role=user_settings.every_role,
        roles=user_settings.roles,
        config=user_settings.config,
    )
    await asyncio.to_thread(engine.session.use_models_of, settings)
    preload()
    greet()


def _adopt_config(engine: Engine, config: Config) -> None:
    engine.user_settings = replace(engine.user_settings, config=config)

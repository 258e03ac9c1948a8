"""`meadow doctor`: check the config, folders, sources, models and plugins."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

from meadow_agents import Model
from meadow_agents.builtin.team import plugins
from meadow_agents.history.folder import summaries
from meadow_agents.llm.model import ROLES, Role
from meadow_agents.llm.secrets import redact
from meadow_agents.llm.trial import try_model
from meadow_agents.llm.weights import Weights, is_embedded, is_installed, not_installed
from meadow_agents.memory.of_sources import open_memory
from meadow_agents.prompting.templates import Prompts
from meadow_data import MeadowError
from meadow_data.common import cache_folder, data_folder, plural, require_room
from meadow_tui.console import ANSWERED, NO_ANSWER, write
from meadow_tui.setup.config import config_path
from meadow_tui.setup.keys import Keys
from meadow_tui.setup.providers import HOSTED
from meadow_tui.setup.settings import Settings
from meadow_tui.setup.stored_keys import keys_file


class NotSetUp(MeadowError):
    """Raised by a check when something optional is not set up. It does not count as a failure."""


def run_checks(settings: Settings, config_fault: MeadowError | None, offline: bool) -> int:
    """Run every check, print a line for each, and return the exit status.

    `config_fault` is the error from reading the config, if any. With `offline`, no model is called.
    """
    write([f"Meadow {version('meadow-tui')} on Python {sys.version.split()[0]}"])
    exit_status = ANSWERED
    for title, check in _checks(settings, config_fault, offline):
        try:
            line = f"✓ {title}: {check()}"
        except NotSetUp as absent:
            line = f"○ {title}: {absent}"
        except (MeadowError, OSError) as error:
            line = f"✗ {title}: {error}"
            exit_status = NO_ANSWER
        write([redact(line)])
    return exit_status


def _checks(
    settings: Settings, config_fault: MeadowError | None, offline: bool
) -> Iterator[tuple[str, Callable[[], str]]]:
    """Yield each check's title and function. The function returns a description or raises."""
    yield "Config", partial(_check_config, settings, config_fault)
    yield (
        "Data folder",
        lambda: f"{_check_writable(data_folder())}, {plural(len(summaries()), 'conversation')}",
    )
    yield "Cache folder", partial(_check_writable, cache_folder())
    sources_by_name: dict[str, tuple[str, ...]] = {" ".join(settings.sources): settings.sources}
    if not settings.sources:
        sources_by_name = {name: (source,) for name, source in settings.config.sources.items()}
        if default_source := settings.config.options.get("source"):
            sources_by_name.setdefault(default_source, (default_source,))
    for name, sources in sources_by_name.items():
        yield f"Source {name}", partial(_check_source, replace(settings, sources=sources))
    yield "Keys", _check_keys
    try:
        roles_by_model: dict[Model, list[Role]] = {}
        for role in ROLES if settings.has_model else ():
            roles_by_model.setdefault(settings.models[role], []).append(role)
    except MeadowError as error:
        yield "Models", partial(_fail, error)
    if not settings.has_model:
        yield "Models", partial(_fail, NotSetUp("none is set. Start meadow to set one up."))
    for model, roles in roles_by_model.items():
        yield f"Model for {', '.join(roles)}", partial(_check_model, model, roles[0], offline)
    yield "Embedded model", partial(_check_embedded, "local")
    yield "Python sandbox", _check_sandbox
    yield "Plugins", _check_plugins


def _fail(error: MeadowError) -> str:
    raise error


def _check_config(settings: Settings, fault: MeadowError | None) -> str:
    if fault:
        raise fault
    Keys(settings.config.keys)
    Prompts(settings.prompts)
    if not config_path().exists():
        raise NotSetUp(f"none yet. It goes in {config_path()}")
    return str(config_path())


def _check_writable(folder: Path) -> str:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    try:
        require_room(nearest)
        return str(folder)
    except OSError as error:
        raise MeadowError(
            f"{folder} cannot be written ({error.strerror}). Free some space, or set MEADOW_HOME."
        ) from None


def _check_source(settings: Settings) -> str:
    with settings.open_workspace() as workspace:
        facts = [workspace.engine, plural(len(workspace.schema.tables), "table")]
        if memory := open_memory(workspace, settings.memory_choice):
            facts += [
                plural(len(memory.rules), "rule"),
                plural(len(memory.entries), "approved answer"),
            ]
        return ", ".join(facts)


def _check_keys() -> str:
    key_locations = [provider.variable for provider in HOSTED if os.environ.get(provider.variable)]
    if keys_file().exists():
        if os.name == "posix" and keys_file().stat().st_mode & 0o077:
            raise MeadowError(f"others can read {keys_file()}. Run chmod 600 on it.")
        key_locations.append(str(keys_file()))
    if not key_locations:
        raise NotSetUp("none in the usual variables or in a file.")
    return ", ".join(key_locations)


def _check_model(model: Model, role: Role, offline: bool) -> str:
    name = f"{model.name} at {model.api_base}" if model.api_base else model.name
    if offline:
        raise NotSetUp(f"{name}, not tried.")
    if is_embedded(model.name):
        from meadow_agents.llm.embedded import server_for

        server = server_for(model.name, threading.Event())
        read, written = server.speed()
        speed = f"reads {read:,.0f} tokens a second, and writes {written:,.0f}"
        if server.program:
            return f"{name} loads in {server.program}, {speed}"
        return (
            f"{name} loads in xllamacpp {version('xllamacpp')}, {speed}. To use a GPU or a newer "
            "processor fully, build llama.cpp, set MEADOW_LLAMA_SERVER=llama-server, and compare"
        )
    try_model(model, threading.Event(), role)
    return f"{name} answers"


def _check_embedded(name: str) -> str:
    if not is_installed():
        raise NotSetUp(not_installed())
    downloaded = [preset for preset in (name, f"{name}/small") if Weights.named(preset).path]
    if not downloaded:
        raise NotSetUp("installed. `meadow download` fetches its weights.")
    return f"{' and '.join(downloaded)} downloaded"


def _check_sandbox() -> str:
    from meadow_agents.sandbox.run import run_python

    run_python("1 + 1", 30, threading.Event())
    return f"pydantic-monty {version('pydantic-monty')} runs"


def _check_plugins() -> str:
    agents, executors = plugins()
    if not agents and not executors:
        raise NotSetUp("no agent or executor is added.")
    no_description_note = " (it has no description, so no plan can use it)"
    names = [
        agent.name + (no_description_note if not agent.description else "") for agent in agents
    ]
    return ", ".join([*names, *(executor.name for executor in executors)])

"""Calling an action by its name, with the parts of the app that it asks for."""

from collections.abc import Mapping
from inspect import signature
from typing import Any

from meadow_tui.app.actions import (
    decisions,
    exporting,
    navigation,
    save,
    setup,
    sources,
    steps,
    teaching,
    views,
)

FUNCTIONS = {
    name.removeprefix("do_"): function
    for module in (decisions, exporting, navigation, save, setup, sources, steps, teaching, views)
    for name, function in vars(module).items()
    if name.startswith("do_")
}


def call_action(name: str, parts: Mapping[str, object]) -> Any:
    function = FUNCTIONS[name]
    return function(*(parts[wanted] for wanted in signature(function).parameters))

"""Read-only access to a database, and shared views over it. Knows no model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from meadow_data.errors import (
    Cancelled,
    MeadowError,
    QueryError,
    QueryRefused,
    QueryTimeout,
    SourceError,
)

if TYPE_CHECKING:
    from meadow_data.checks import Finding
    from meadow_data.results import Result
    from meadow_data.views import View
    from meadow_data.workspace import Workspace

__all__ = [
    "Cancelled",
    "Finding",
    "MeadowError",
    "QueryError",
    "QueryRefused",
    "QueryTimeout",
    "Result",
    "SourceError",
    "View",
    "Workspace",
]

_MODULES = {"Finding": "checks", "Result": "results", "View": "views", "Workspace": "workspace"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """These bring sqlglot, which --help and the app's first frame must not wait for."""
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

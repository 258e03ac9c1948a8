"""Read-only access to a database, and shared views over it. Knows no model."""

from typing import TYPE_CHECKING

from meadow_data.errors import (
    Cancelled,
    MeadowError,
    QueryError,
    QueryRefused,
    QueryTimeout,
    SourceError,
)
from meadow_data.support.lazy import lazy_exports

if TYPE_CHECKING:
    from meadow_data.checks.finding import Finding
    from meadow_data.query.results import Result
    from meadow_data.query.views import View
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

_MODULES = {
    "checks.finding": "Finding",
    "query.results": "Result",
    "query.views": "View",
    "workspace": "Workspace",
}

if not TYPE_CHECKING:
    __getattr__ = lazy_exports(__name__, _MODULES)

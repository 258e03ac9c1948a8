"""Read-only access to a database, and shared views over it. Knows no model."""

from meadow_data.checks import Finding
from meadow_data.errors import (
    Cancelled,
    MeadowError,
    QueryError,
    QueryRefused,
    QueryTimeout,
    SourceError,
)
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

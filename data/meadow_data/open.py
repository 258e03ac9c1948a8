"""Choose the connector for a database server by the scheme of its URL.

A package can add a connector with an entry point in the group `meadow.connectors`. The entry point
is named after the scheme, takes an `Address` and returns a `Connector`.
"""

import os
import re
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from meadow_data.common.address import Address
from meadow_data.connectors.base import Connector
from meadow_data.errors import MeadowError, SourceError

# A mistyped URL is not repeated in the error, since it may hold a password.
_CREDENTIALS = re.compile(r"\w\w:.*@|password=")
_ENTRY_POINTS = "meadow.connectors"
# For each scheme: the extra, which is also its folder's name, the class, and the package it needs.
_SERVERS = {
    "postgresql": ("postgres", "PostgresConnector", "psycopg"),
    "mysql": ("mysql", "MysqlConnector", "pymysql"),
    "trino": ("trino", "TrinoConnector", "trino"),
}


def require_plausible(paths: Sequence[Path]) -> None:
    """Raise `SourceError` if a path does not exist and looks like a URL with credentials."""
    if any(_CREDENTIALS.search(str(path)) and not os.path.lexists(path) for path in paths):
        raise SourceError("That is no file, and no URL such as postgresql://USER@HOST/NAME.")


def connect_server(address: Address) -> Connector:
    """Return a built-in or plugin connector for the address. Raises `SourceError`."""
    if address.scheme not in _SERVERS:
        return _connect_plugin(address)
    extra, class_name, package = _SERVERS[address.scheme]
    try:
        import_module(package)
    except ImportError:
        from meadow_data.common.extras import install_command

        raise SourceError(
            f"{address.scheme}:// needs the {extra} extra. Install it: {install_command(extra)}"
        ) from None
    module = import_module(f"meadow_data.connectors.{extra}.connector")
    connector: Connector = getattr(module, class_name)(address)
    return connector


def _connect_plugin(address: Address) -> Connector:
    from importlib.metadata import entry_points

    plugins = {point.name: point for point in entry_points(group=_ENTRY_POINTS)}
    if address.scheme not in plugins:
        schemes = ", ".join(f"{scheme}://" for scheme in [*_SERVERS, *plugins])
        raise SourceError(
            f"There is no connector for {address.scheme}://. Give a file's path, "
            f"or one of {schemes}, https://, s3://."
        )
    try:
        connector: Connector = plugins[address.scheme].load()(address)
    except MeadowError:
        raise
    except Exception as error:
        problem = address.without_secrets(f"{type(error).__name__}: {error}")
        raise SourceError(f"The connector for {address.scheme}:// failed: {problem}") from None
    return connector

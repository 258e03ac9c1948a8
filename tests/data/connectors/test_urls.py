import socket
import sys

import pytest

from meadow_data import SourceError, Workspace
from meadow_data.connectors import Address


@pytest.mark.parametrize("password", ["plain", "a@b", "a/b?c#d", "12/34", "a:b", "p ä", "?user"])
def test_a_password_is_set_apart_whatever_it_holds(password):
    address = Address.parse(f"postgres://ann:{password}@db.example:5433/shop?sslmode=require")
    assert address.secrets == {"password": password}
    assert str(address) == "postgresql://ann@db.example:5433/shop?sslmode=require"
    assert password not in repr(address)


@pytest.mark.parametrize(("scheme", "package"), [("postgresql", "psycopg"), ("trino", "trino")])
def test_a_missing_extra_gives_the_command_that_installs_it(monkeypatch, scheme, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(SourceError, match=rf"Install it: \S*python\S* -m pip install '{package}"):
        Workspace.open(f"{scheme}://ann@127.0.0.1/shop")


@pytest.mark.parametrize("scheme", ["postgresql", "trino"])
def test_a_server_that_does_not_answer(meadow, scheme):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{closed.getsockname()[1]}"
        ran = meadow("sql", f"{scheme}://ann:hunter2@{place}/shop", "SELECT 1")
    assert ran.status == 2 and ran.err.count("\n") == 1
    assert f"ann@{place}/shop" in ran.err and "hunter2" not in ran.err


def test_a_scheme_with_no_connector_or_a_broken_one():
    with pytest.raises(SourceError, match=r"no connector for oracle://.*postgresql://.*toy://"):
        Workspace.open("oracle://ann:hunter2@127.0.0.1/shop")
    with pytest.raises(SourceError, match="connector for broken:// failed"):
        Workspace.open("broken://x")

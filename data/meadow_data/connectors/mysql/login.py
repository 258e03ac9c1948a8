"""Reaching MySQL and signing in, by the URL and then by an option file."""

import configparser
import os
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

import pymysql
from pymysql.constants import ER
from pymysql.optionfile import Parser

from meadow_data.connectors.mysql.values import CONVERSIONS
from meadow_data.errors import SourceError
from meadow_data.support.address import Address

Connection = pymysql.connections.Connection

_CONNECT_SECONDS = 10
_FORM = "mysql://USER@HOST:PORT/DATABASE"
_OPTIONS = (
    *("ssl-mode", "ssl-ca", "ssl-cert", "ssl-key"),
    *("socket", "defaults-file", "defaults-group-suffix"),
)
# As SQLAlchemy, JDBC and libpq spell them. The character set is always utf8mb4.
_SPELLINGS = {"sslmode": "ssl-mode", "unix-socket": "socket", "read-default-file": "defaults-file"}
_IGNORED = ("charset",)
_TLS_MODES = ("disabled", "preferred", "required", "verify_ca", "verify_identity")


class Login:
    def __init__(self, address: Address) -> None:
        self._address = address
        given = _from_url(address)
        self._options = _from_option_file(given) | given
        if "password" not in self._options and "MYSQL_PWD" in os.environ:
            self._options["password"] = os.environ["MYSQL_PWD"]
        # A socket in the option file is for the local server, not for a host that the URL names.
        if given.get("host", "localhost") != "localhost" or "port" in given:
            self._options["socket"] = given.get("socket", "")
        self._tls = _tls(self._options)

    def connect(self) -> Connection:
        options = self._options
        try:
            return pymysql.connect(
                host=options.get("host"),
                port=int(options.get("port", 0)),
                unix_socket=options.get("socket") or None,
                user=options.get("user"),
                password=options.get("password", "").encode(),
                database=options.get("database"),
                charset="utf8mb4",
                conv=CONVERSIONS,
                autocommit=True,
                connect_timeout=_CONNECT_SECONDS,
                # A port that is not MySQL's may never greet. `MysqlConnector` lifts this.
                read_timeout=_CONNECT_SECONDS,
                program_name="meadow",
                **self._tls,
            )
        except (pymysql.Error, OSError, ValueError, RuntimeError) as error:
            raise self._refusal(error) from None

    def _refusal(self, error: Exception) -> SourceError:
        cause = self._address.without_secrets(str(error.args[-1])).rstrip(".")
        remedy = "Check the URL, and that the server is running and can be reached."
        if "CERTIFICATE_VERIFY_FAILED" in cause:
            cause = "its certificate is not trusted, or is for another host"
            remedy = "Add ?ssl-ca=/path/to/authority.pem to the URL."
        elif error.args[0] == ER.ACCESS_DENIED_ERROR:
            remedy = "Give the right password in the URL, in ~/.my.cnf or in MYSQL_PWD."
        return SourceError(f"Cannot connect to {self._address}: {cause}. {remedy}")


def _from_url(address: Address) -> dict[str, str]:
    plain = {name.lower().replace("_", "-"): value for name, value in address.options.items()}
    options = {_SPELLINGS.get(name, name): v for name, v in plain.items() if name not in _IGNORED}
    if unknown := sorted(options.keys() - _OPTIONS):
        raise SourceError(
            f"A MySQL URL has no parameter {unknown[0]}. It takes {', '.join(_OPTIONS)}."
        )
    try:
        place = urlparse(f"//{address.host}")
        host, port = unquote(place.hostname or ""), str(place.port or "")
        [database] = address.path or [""]
    except ValueError:
        raise SourceError(f"A MySQL URL is {_FORM}.") from None
    parts = {"host": host, "port": port, "user": address.user, "database": database}
    return options | {name: part for name, part in parts.items() if part} | address.secrets


def _from_option_file(given: dict[str, str]) -> dict[str, str]:
    path = Path(given.get("defaults-file", "~/.my.cnf")).expanduser()
    if "defaults-file" not in given and not path.exists():
        return {}
    parser = Parser(strict=False, inline_comment_prefixes="#")
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        parser.read_file(line.strip() for line in lines if not line.startswith("!"))
    except (OSError, UnicodeError, configparser.Error) as error:
        # The parser's message quotes the line, which may hold the password.
        cause = getattr(error, "strerror", None) or "it is not an option file with a [client] group"
        raise SourceError(f"{path} cannot be read: {cause}.") from None
    groups = ["client", "client-mariadb", "client" + given.get("defaults-group-suffix", "")]
    return {
        name: parser.get(group, name)
        for group in groups
        if parser.has_section(group)
        for name, value in parser.items(group)
        if value
    }


def _tls(options: dict[str, str]) -> dict[str, Any]:
    usual = "required" if "ssl-cert" in options else "preferred"
    mode = options.get("ssl-mode", "verify_identity" if "ssl-ca" in options else usual)
    mode = mode.lower().replace("-", "_")
    if mode not in _TLS_MODES:
        raise SourceError(f"ssl-mode is one of {', '.join(_TLS_MODES)}.")
    if mode in ("disabled", "preferred"):
        return {"ssl_disabled": mode == "disabled"}
    try:
        context = ssl.create_default_context(cafile=options.get("ssl-ca"))
        if "ssl-cert" in options:
            context.load_cert_chain(options["ssl-cert"], options.get("ssl-key"))
    except OSError as error:
        raise SourceError(
            f"ssl-ca, ssl-cert or ssl-key cannot be read ({error}). Give the paths of PEM files."
        ) from None
    # The certificates that MySQL makes for itself do not pass Python's strict test.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.check_hostname = mode == "verify_identity"
    context.verify_mode = ssl.CERT_NONE if mode == "required" else ssl.CERT_REQUIRED
    return {"ssl": context}

"""Keeping keys and passwords out of anything shown or stored."""

import os
import re

_SECRET_VARIABLE = re.compile(r"(API_?KEY|ACCESS_KEY|_TOKEN|_SECRET|PASSWORD)$")
_KEY_VARIABLE = re.compile(r"API_?KEY$")
_URL_PASSWORD = re.compile(r"(://?[^/\s:]*:)(?!\d+/[^\s@]*\?)\S+@")
_PARAMETER = re.compile(r"(?i)((?:password|access_?token|[?&]token)=)[^&\s]+")
# Placeholders for local servers, such as "none", would blot out ordinary words.
_SHORTEST_SECRET = 6
_SHORTEST_REAL_KEY = 16

_secrets: set[str] = set()


def keep_secret(secret: str | None) -> None:
    if secret:
        _secrets.add(secret.strip())


def redact(text: str) -> str:
    text = _PARAMETER.sub(r"\1[hidden]", _without(text, _SECRET_VARIABLE, _SHORTEST_SECRET))
    return _URL_PASSWORD.sub(r"\1[hidden]@", text)


def redact_keys(text: str) -> str:
    """For what is saved, whose SQL must not be altered over some other program's "token"."""
    return _without(text, _KEY_VARIABLE, _SHORTEST_REAL_KEY)


def _without(text: str, variables: re.Pattern[str], shortest: int) -> str:
    found = {os.environ.get(name, "") for name in filter(variables.search, os.environ)}
    for secret in sorted(_secrets | found, key=len, reverse=True):
        if len(secret) >= shortest:
            text = text.replace(secret, "[hidden]")
    return text


def redact_key(reply: str, key: str | None) -> str:
    """For a reply, whose SQL must not be altered over a password that is also a common word."""
    return reply.replace(key, "[hidden]") if key and len(key) >= _SHORTEST_REAL_KEY else reply

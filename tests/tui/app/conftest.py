import pyperclip
import pytest


@pytest.fixture(autouse=True)
def system_clipboard(monkeypatch):
    """No test touches the developer's own."""
    held = [""]
    monkeypatch.delenv("SSH_CONNECTION", raising=False)
    monkeypatch.setattr(pyperclip, "copy", held.append)
    monkeypatch.setattr(pyperclip, "paste", lambda: held[-1])
    return held

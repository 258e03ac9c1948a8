"""Tab in a real bash."""

import os
from pathlib import Path

from tests.terminal import MEADOW, Terminal

COMPLETED = {
    "meadow prof": "meadow profile",
    "meadow quar": "meadow quarterly.csv",
    "meadow ware": "meadow warehouse",
    "meadow sample:s": "meadow sample:sales",
    "meadow sql sample:u": "meadow sql sample:untidy",
    "meadow --auto": "meadow --auto-advance",
    "meadow x.db --format mark": "meadow x.db --format markdown",
    "meadow x.db --sage-model big": "meadow x.db --sage-model biggest",
    "meadow sql quar": "meadow sql quarterly.csv",
    "meadow memory list ware": "meadow memory list warehouse",
    "meadow bench pre": "meadow bench predict",
    "meadow bench evaluate --pred quar": "meadow bench evaluate --pred quarterly.csv",
}


def test_commands_options_sources_and_models(tmp_path, home, monkeypatch):
    (tmp_path / "quarterly.csv").touch()
    (home / "config.toml").write_text(
        '[sources]\nwarehouse = "w.db"\n[models.biggest]\nname = "openai/x"'
    )
    monkeypatch.setenv("PATH", str(Path(MEADOW).parent), prepend=os.pathsep)
    monkeypatch.setenv("HISTFILE", os.devnull)
    with Terminal("bash", "--norc", "--noprofile", cwd=tmp_path) as terminal:
        terminal.send('eval "$(meadow completion bash)"; echo $((6 * 7))-ready\r')
        terminal.see("42-ready")
        for typed, completed in COMPLETED.items():
            terminal.send(f"\x15{typed}\t")
            terminal.see(completed)

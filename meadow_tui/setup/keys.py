"""Every action of the app by name, with its key. The palette, help and config all read this."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from meadow_tui.setup.config import faulty_config

ANY_PANE = "any"


class Action(NamedTuple):
    name: str
    keys: str
    title: str
    help: str
    pane: str = ""
    """The pane that must have the focus for the key to work. Empty if it works everywhere."""

    @property
    def where(self) -> str:
        """The name of the pane in which the key works, as the help shows it."""
        return "any pane" if self.pane == ANY_PANE else self.pane.title()


GROUPS: dict[str, list[Action]] = {
    "Deciding": [
        Action("next", "ctrl+n", "Approve", "Approve the plan or step; remember the answer"),
        Action("feedback", "ctrl+f", "Feedback", "Correct what is shown"),
        Action("retry", "ctrl+r", "Retry", "Try the step again, with a fresh reply from the model"),
        Action("end", "ctrl+g", "End", "End the question; approved steps keep their views"),
        Action("cancel", "escape,ctrl+c", "Cancel", "Stop the work, or go back to the prompt"),
        Action("steer", "", "Steer", "Tell an investigation where to look next"),
        Action("enough", "", "Enough", "End an investigation with what it has found so far"),
        Action("auto", "ctrl+t", "Auto", "Turn auto-advance on or off"),
    ],
    "Steering the step that is waiting, or the one chosen in Plan": [
        Action("sql", "f5", "Show SQL", "Unfold or fold the code behind each answer"),
        Action("edit", "f4", "Edit", "Edit the step's code, and run it"),
        Action("fix", "f7", "Fix", "Run the corrected query that a warning offers"),
        Action("sage", "ctrl+l", "Larger model", "Give the step to the larger model"),
        Action("back", "b", "Go back", "Reopen the step; later ones must be run again", "plan"),
        Action("reword", "w", "Reword", "Change the step's instruction", "plan"),
        Action("skip", "s", "Skip", "Go on without the step", "plan"),
        Action("attempts", "d", "Attempts", "See the difference between attempts", "plan"),
        Action("sent", "p", "Prompts sent", "See exactly what each model was sent", "plan"),
    ],
    "The view that is shown": [
        Action("chart", "f6", "Chart", "Draw it, and choose its kind and columns"),
        Action("export", "ctrl+s", "Export", "Save every row, or its chart as a picture"),
        Action("sort", "s", "Sort", "Sort by this column: up, down, not at all", "views"),
        Action("filter", "slash", "Filter", "Keep the rows that match", "views"),
        Action("pivot", "p", "Pivot", "Turn this column's values into columns", "views"),
        Action("reload", "l", "Reload", "Read the rows again from the database", "views"),
        Action("inspect", "enter", "Inspect", "See this cell whole", "views"),
        Action("rows", "e", "Rows behind", "See the rows that make up this figure", "views"),
        Action("drill", "w", "Drill in", "Ask why this segment of an explanation changed", "views"),
        Action("copy", "c", "Copy cell", "Copy this cell", "views"),
        Action("copy_row", "y", "Copy row", "Copy this row, with tabs between cells", "views"),
        Action("lineage", "b", "Built from", "See the tables, views and SQL behind it", "views"),
        Action("rename", "r", "Rename view", "Give it another name", "views"),
        Action("drop", "d", "Drop view", "Drop it, and those built on it", "views"),
        Action(
            "previous_view", "left_square_bracket", "Previous view", "Show the one before", "views"
        ),
        Action("next_view", "right_square_bracket", "Next view", "Show the one after", "views"),
    ],
    "Looking around": [
        Action("schema", "f3", "Schema", "Browse tables, column profiles and joins"),
        Action("next_pane", "tab", "Next pane", "Move the focus"),
        Action("previous_pane", "shift+tab", "Previous pane", "Move the focus back"),
        Action("zoom", "f2", "Zoom", "Give the focused pane, or the chat, the whole screen"),
        Action("grow", "plus", "Grow pane", "Give the pane more room", ANY_PANE),
        Action("shrink", "minus", "Shrink pane", "Give the pane less room", ANY_PANE),
        Action(
            "fit", "equals_sign", "Fit panes", "Give the panes their usual sizes again", ANY_PANE
        ),
        Action("palette", "ctrl+p", "Palette", "Find any action"),
        Action("help", "f1", "Help", "Open this page"),
        Action("theme", "", "Theme", "Change the colours"),
        Action("quit", "ctrl+q", "Quit", "Leave; the conversation is saved"),
    ],
    "Sources, conversations and settings": [
        Action("open", "ctrl+o", "Open", "A saved conversation; or with a path or URL, a source"),
        Action("close", "", "Close a source", "Take one out of this conversation"),
        Action("notes", "", "Notes on files", "Confirm or correct what was guessed about them"),
        Action("new", "", "New conversation", "Start with no questions and no views"),
        Action("report", "", "Report", "Write a page to send, or Markdown, or a SQL script"),
        Action("solve", "", "Solve", "Work out a problem that is not about the data"),
        Action("rule", "", "Rule", "State a rule that applies to every question"),
        Action("keep", "f8", "Keep as a rule", "Make a rule of your last feedback"),
        Action("metric", "f9", "Make a metric", "Define a metric by the answer that is shown"),
        Action("save", "", "Save analysis", "Save the answer or all of them, for meadow run"),
        Action(
            "memory", "", "Memory", "See, edit or remove your rules, metrics and approved answers"
        ),
        Action("effort", "", "Effort", "Choose fast, auto or careful"),
        Action("setup", "", "Set up a model", "A hosted provider, a local server, or embedded"),
        Action("tour", "", "Tour", "Replay a worked example"),
    ],
}
ACTIONS = {action.name: action for group in GROUPS.values() for action in group}

_SIGNS = {"/": "slash", "[": "left_square_bracket", "]": "right_square_bracket"}
_SIGNS |= {"+": "plus", "-": "minus", "=": "equals_sign"}
_SHOWN_AS = {name: sign for sign, name in _SIGNS.items()} | {"escape": "Esc"}
_NAMED = "escape|tab|enter|space|insert|delete|home|end|pageup|pagedown|up|down|left|right"
_KEY = re.compile(
    rf"((ctrl|alt|shift)\+)*(f[1-9]|f1[0-2]|[a-z0-9]|{_NAMED}|{'|'.join(_SIGNS.values())})"
)
# A config may have given their keys to other actions before these existed.
_ADDED_LATER = {"fix", "keep", "metric", "sql", "rows", "grow", "shrink", "fit", "pivot", "drill"}
# Terminals send these as Tab, Enter or Backspace, and the prompt needs those.
_TAKEN = ("ctrl+i", "ctrl+m", "ctrl+h", "ctrl+j")


class Keys:
    """The key bindings in force: the defaults, overridden by those in the user's config."""

    def __init__(self, overrides: Mapping[str, str]) -> None:
        """Raises `MeadowError` if the user's own keys cannot work."""
        for name in overrides.keys() - ACTIONS.keys():
            raise faulty_config(f"keys.{name} is no action. F1 in the app lists their names")
        self._keys: dict[str, list[str]] = {}
        for name, action in ACTIONS.items():
            keys = re.findall(r"[^,\s]+", overrides.get(name, action.keys).lower())
            self._keys[name] = [_SIGNS.get(key, key) for key in keys]
        taken = {key for name in overrides for key in self._keys[name]}
        for name in _ADDED_LATER - overrides.keys():
            self._keys[name] = [key for key in self._keys[name] if key not in taken]
        for name in overrides:
            for key in self._keys[name]:
                self._require_usable(ACTIONS[name], key)

    def of(self, name: str) -> list[str]:
        """Return the keys that are bound to the named action."""
        return self._keys[name]

    def __getitem__(self, name: str) -> str:
        """Return the action's first key as the user is shown it, or "/name" if it has none.

        This makes `"Press {next}".format_map(keys)` work.
        """
        key = next(iter(self._keys[name]), None)
        if key is None:
            return f"/{name}"
        return _SHOWN_AS.get(key, key.title() if len(key) > 1 else key)

    def _require_usable(self, action: Action, key: str) -> None:
        is_typed = "+" not in key and not re.fullmatch(r"f\d+|escape|tab|insert", key)
        if not _KEY.fullmatch(key) or key in _TAKEN or (is_typed and not action.pane):
            raise faulty_config(
                f'keys.{action.name} cannot be "{key}". Give one such as ctrl+k or f5'
            )
        for other in ACTIONS.values():
            panes_overlap = action.pane == other.pane or {action.pane, other.pane} & {"", ANY_PANE}
            if other is not action and panes_overlap and key in self._keys[other.name]:
                raise faulty_config(f"{key} is the key of both {action.name} and {other.name}")

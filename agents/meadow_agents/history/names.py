"""The names under which a log stores classes and fields.

A class or field may be renamed in the code, but its stored name must never change.
"""

from typing import Any

from meadow_agents import events
from meadow_agents.llm.model import Call, PromptPart, Usage
from meadow_agents.llm.progress import Called
from meadow_agents.state.answer import Answer
from meadow_agents.state.messages import (
    Assessment,
    ControllerRequest,
    Grade,
    Labels,
    Message,
    Provenance,
    Reading,
    Reply,
    Step,
)
from meadow_data import Finding, Result, View
from meadow_data.checks import Check
from meadow_data.mending import Suggestion
from meadow_data.query import LocalRows
from meadow_data.summaries import Cause, Citation, Conclusion, DataProblem, Evidence, Prose

CLASSES: dict[str, Any] = {
    "Asked": events.Asked,
    "StepOpened": events.StepOpened,
    "PlanGrew": events.PlanGrew,
    "Steered": events.Steered,
    "BranchOpened": events.BranchOpened,
    "Replaced": events.Replaced,
    "FellBack": events.FellBack,
    "Instructed": events.Instructed,
    "ModelCalled": events.ModelCalled,
    "Replied": events.Replied,
    "Accepted": events.Accepted,
    "Attempted": events.Attempted,
    "Settled": events.Settled,
    "Offered": events.Offered,
    "Worded": events.Worded,
    "Charted": events.Charted,
    "Approved": events.Approved,
    "Remembered": events.Remembered,
    "ChatClosed": events.ChatClosed,
    "HandedBack": events.HandedBack,
    "Stalled": events.Stalled,
    "Retried": events.Retried,
    "Edited": events.Edited,
    "Reworded": events.Reworded,
    "Skipped": events.Skipped,
    "SageCalled": events.SageCalled,
    "WentBack": events.WentBack,
    "ViewsChanged": events.ViewsChanged,
    "SourcesChanged": events.SourcesChanged,
    "InputNeeded": events.InputNeeded,
    "Finished": events.Finished,
    "Answer": Answer,
    "Call": Call,
    "Called": Called,
    "Check": Check,
    "Finding": Finding,
    "Grade": Grade,
    "LocalRows": LocalRows,
    "Message": Message,
    "PromptPart": PromptPart,
    "Reading": Reading,
    "Reply": Reply,
    "Result": Result,
    "Step": Step,
    "Usage": Usage,
    "View": View,
    "Cause": Cause,
    "Citation": Citation,
    "Conclusion": Conclusion,
    "DataProblem": DataProblem,
    "Evidence": Evidence,
    "Prose": Prose,
    "Suggestion": Suggestion,
}
STORED_NAMES = {kind: name for name, kind in CLASSES.items()}

RENAMED_FIELDS: dict[type, dict[str, str]] = {events.Stalled: {"is_transient": "may_pass"}}
"""Fields that are stored under another name."""

PARTS: dict[type, dict[str, Any]] = {
    Reply: {
        "labels": Labels,
        "provenance": Provenance,
        "assessment": Assessment,
        "request": ControllerRequest,
    }
}
"""Fields whose own fields are stored as if they were their owner's."""

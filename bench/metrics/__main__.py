"""Put questions on the sample's metrics to one model in three ways.

python -m bench.metrics granite.gguf
"""

import threading
from collections.abc import Callable
from contextlib import suppress

import click

from bench.metrics.questions import TO_REPORT, TO_TUNE_ON
from meadow_agents import Answer, Conversation, Model
from meadow_agents.llm.client import Client
from meadow_agents.memory.store import Memory
from meadow_bench.baseline import ask_plainly, describe_database
from meadow_bench.matching import nearly_same_rows
from meadow_bench.questions import Question
from meadow_bench.scores import share
from meadow_data import QueryError, Workspace
from meadow_data.samples import DEFINITIONS

_SAMPLE = "sample:sales"
_WAYS = ("metrics", "plain", "rules")


def _asker(way: str, model: Model) -> Callable[[str], Answer]:
    """Each way is told the same definitions: as metrics, or as lines of text."""
    workspace, defined = Workspace.open(_SAMPLE), Memory(DEFINITIONS[_SAMPLE])
    lines = [f"{metric} ({metric.description})" for metric in defined.definitions.metrics]
    database = "\n".join([describe_database(workspace), "", "Definitions:", *lines])

    def ask(question: str) -> Answer:
        if way == "plain":
            values = {"engine": workspace.engine, "database": database}
            asked = Question(0, "sql", question, "")
            return ask_plainly(asked, values, model, Client(None), threading.Event())[0]
        memory, rules = (defined, []) if way == "metrics" else (False, lines)
        return Conversation(workspace, model, memory=memory, rules=rules, cache=False).ask(question)

    return ask


@click.command(help=__doc__)
@click.argument("model")
@click.option("--way", "ways", type=click.Choice(_WAYS), multiple=True, default=_WAYS)
@click.option("--tuning", is_flag=True, help="Ask the questions that may be tuned on.")
def main(model: str, ways: tuple[str, ...], tuning: bool) -> None:
    questions, judge = TO_TUNE_ON if tuning else TO_REPORT, Workspace.open(_SAMPLE)
    for way in ways:
        ask, right, calls = _asker(way, Model(model)), 0, 0
        for question, gold in questions.items():
            answer, is_right = ask(question), False
            with suppress(QueryError):
                rows = judge.run(answer.sql).rows if answer.sql else []
                is_right = nearly_same_rows(judge.run(gold).rows, rows, in_order=False)
            right, calls = right + is_right, calls + answer.usage.calls
            shown = f"\n{answer.sql}" if tuning else ""
            print(f"{way}: {'right' if is_right else 'wrong'}: {question}{shown}", flush=True)
        print(f"{way}: {share(right, len(questions))}, {calls} calls", flush=True)


if __name__ == "__main__":
    main()

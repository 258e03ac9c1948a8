"""The manual's examples and commands run, and its links lead somewhere. Replies are scripted."""

import gzip
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from openpyxl import Workbook

from meadow_agents.history.folder import summaries
from meadow_agents.memory.store import Memory
from meadow_data.samples import DEFINITIONS, SAMPLES
from meadow_tui.cli import main as cli
from meadow_tui.cli.commands.asking import ask
from tests.databases import SHOP, create
from tests.scripted import KEY, fenced, plan, program
from tests.terminal import MEADOW, Terminal
from tests.tui.app.driver import app_for, do, drive
from tests.tui.mcp.test_server import serve

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
COUNT = "SELECT count(*) FROM orders"
MODEL = "anthropic/claude-haiku-4-5"


def blocks(language):
    pattern = rf"```{language}\n(.*?)```"
    return [block for text in PAGES.values() for block in re.findall(pattern, text, re.S)]


COMMANDS = [
    shlex.split(line, comments=True)
    for block in blocks("sh")
    for line in block.replace("\\\n", " ").splitlines()
]
OURS = [words[words.index("meadow") + 1 :] for words in COMMANDS if "meadow" in words]
ON_A_SERVER = [words for words in OURS if "://" in " ".join(words)]
STAND_INS = {
    "SOURCE": "shop.sqlite",
    "SOURCE...": "shop.sqlite",
    "NAME": MODEL,
    "TEXT": "How many orders?",
    "QUESTION": "How many orders?",
    "QUERY": COUNT,
    "FILE": "team.toml",
    "ID-OR-WORDS": "revenue excludes refunds",
}


@pytest.fixture(autouse=True)
def anthropic(server, monkeypatch):
    def reply(request):
        is_about_data = "# Database" in request.text or "CREATE TABLE" in request.text
        return fenced(COUNT) if is_about_data else program("print(18)")

    monkeypatch.setenv("ANTHROPIC_API_BASE", server.url("anthropic/"))
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("OLLAMA_API_BASE", server.url("anthropic/"))
    server.always_says(reply)


def rows_for_december():
    """The sample's December of 2024, as new orders a year later."""
    lines = (SAMPLES["sample:tea"] / "orders.csv").read_text().splitlines(keepends=True)
    december = [line for line in lines if ",2024-12-" in line and "N/A" not in line]
    return "".join(
        "9" + line.replace("2024-12", "2025-12").replace("green", "Green") for line in december
    )


def save_the_review(*sources):
    """As the task tells its reader to."""

    async def script(pilot):
        await do(pilot, "1", "1", "3", "/save review", "enter", "enter")

    drive(app_for(sources=list(sources)), script)


@pytest.fixture
def readers_folder(tmp_path, monkeypatch, home, meadow):
    """What the manual supposes that its reader has."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EDITOR", "true")
    monkeypatch.delenv("VISUAL", raising=False)
    (home / "config.toml").write_text(f'model = "{MODEL}"')
    for name in ("exports", "logs", "database", "runs"):
        Path(name).mkdir()
    for name in ("shop.sqlite", "shop.db", "database/shop.sqlite"):
        shutil.copy(SAMPLES["sample:sales"], name)
    create(Path("shop.duckdb"), "duckdb", SHOP)
    shutil.copytree(SAMPLES["sample:tea"], ".", dirs_exist_ok=True)
    Path("orders_2025-12.csv").write_text(Path("orders.csv").read_text() + rows_for_december())
    [metrics] = [block for block in blocks("toml") if "[metrics.budget]" in block]
    Path("metrics.toml").write_text(metrics)
    Path("sales.csv").write_text("region,amount\nNorth,1\n")
    Path("logs/a.jsonl.gz").write_bytes(gzip.compress(b'{"a": 1}\n'))
    book = Workbook()
    for row in (["Budget"], [], ["team", "amount"], ["Ops", 5]):
        book.active.append(row)
    for name in ("sales.xlsx", "targets.xlsx", "exports/budget.xlsx"):
        book.save(name)
    Path("dev.json").write_text(json.dumps([{"db_id": "shop", "question": "N?", "query": COUNT}]))
    Path("gsm8k.jsonl").write_text(json.dumps({"question": "9 + 9?", "answer": "#### 18"}))
    Path("theirs.sql").write_text(COUNT)
    Memory("team.toml").add_rule("a year starts in April")
    meadow("memory", "rule", "shop.sqlite", STAND_INS["ID-OR-WORDS"])
    meadow("memory", "add", "shop.sqlite", "How many in all?", COUNT)
    meadow("shop.sqlite", "--auto-advance", "--instruction", COUNT)


def filled_in(words):
    """Without what stands in square brackets."""
    required = re.sub(r"\0\[.*?\]", "", "\0".join(words)).split("\0")
    known = STAND_INS | dict.fromkeys(["ID", "ID..."], summaries()[0].id)
    return [known.get(word, word) for word in required if word]


def earlier_steps(words):
    """The commands that make the files which this one reads."""
    made = [w for w in words if w in ("runs/first", "mine.json", "totals")]
    return [other for other in OURS[: OURS.index(words)] if set(made) & set(other)]


@pytest.mark.parametrize("words", [w for w in OURS if w not in ON_A_SERVER], ids=" ".join)
def test_command(words, readers_folder, meadow):
    if "review" in words and "sample:tea" in words:
        save_the_review("sample:tea")
    elif "review" in words:
        meadow(*next(other for other in OURS if "metrics.toml" in other))
        save_the_review("orders.csv", "budget.xlsx")
    for step in map(filled_in, [*earlier_steps(words), words]):
        if {*cli.meadow.commands, "--auto-advance"} & {*step}:
            done = meadow(*step, *["--num-run=2"] * (step[:2] == ["bench", "--model"]))
            assert done.status == 0, done.err
            continue
        with Terminal(MEADOW, *step) as terminal:
            terminal.see(" calls")
            terminal.send("\x11")
            assert terminal.finish() == 0


@pytest.mark.parametrize("words", ON_A_SERVER, ids=" ".join)
def test_a_command_for_an_imaginary_server_is_only_parsed(words):
    context = ask.make_context("meadow", list(words), click.Context(cli.meadow))
    assert context.params["sources"] == tuple(words)


@pytest.mark.parametrize("words", [w for w in COMMANDS if w[0] == "make"], ids=" ".join)
def test_a_make_target_exists(words):
    subprocess.run([*words, "--dry-run"], cwd=ROOT, check=True, capture_output=True)


@pytest.mark.parametrize("module", sorted({w[2] for w in COMMANDS if w[1:2] == ["-m"]}))
def test_a_benchmark_imports(module):
    subprocess.run([sys.executable, "-c", f"import {module}.__main__"], cwd=ROOT, check=True)


def run_examples(page):
    """In order, since one may build on another."""
    names = {}
    for code in re.findall(r"```python\n(.*?)```", PAGES[ROOT / "docs" / page], re.S):
        exec(code, names)
    return names


def test_python_examples(server):
    server.will_say(
        fenced(COUNT),
        plan("[sql] List them.", "[blank_counter] Count."),
        fenced("SELECT rep_id FROM orders"),
    )
    names = run_examples("python.md")
    assert (len(names["result"].rows), names["answer"].rows) == (10, [(1400,)])
    assert names["counted"].text == "408 cells are NULL."
    with_python = {page.name for page, text in PAGES.items() if "```python" in text}
    assert with_python == {"python.md"}


def test_the_example_config_and_memory_are_read(home, meadow):
    [config] = [block for block in blocks("toml") if "[sources]" in block]
    [memory] = [block for block in blocks("toml") if "[[answers]]" in block]
    (home / "config.toml").write_text(config)
    (home / "memory.toml").write_text(memory)
    listed = meadow("memory", "list", "sample:sales", "--memory", home / "memory.toml")
    assert (listed.status, "How many orders are there?" in listed.out) == (0, True)


def test_the_example_analysis_runs(home, meadow):
    [analysis] = [block for block in blocks("toml") if "[analyses." in block]
    (home / "team.toml").write_text(f"{DEFINITIONS['sample:sales'].read_text()}\n{analysis}")
    flags = ["--memory", home / "team.toml", "--set=period=2024-03", "--format=json"]
    assert meadow("run", "sample:sales", "monthly", *flags).json["rows"]


def test_the_explanation_has_the_figures_that_the_task_shows(meadow):
    command = next(words for words in OURS if words[:2] == ["why", "sample:tea"])
    table = re.search(r"\| Part \|.*?\n\n", PAGES[ROOT / "docs" / "tasks.md"], re.S)[0]
    rows = meadow(*command, "--format=json").json["rows"]
    figures = [f"{cell:,.2f}" for row in rows for cell in row[1:4]]
    assert re.findall(r"-?[\d,]+\.\d\d", table) == figures


def test_a_coding_agent_gets_the_cause():
    client, arguments = map(json.loads, blocks("json")[-2:])
    command, *sources = client["mcpServers"]["meadow"]["args"]
    found = serve(sources, lambda _, call: call("why", **arguments))
    assert command == "mcp"
    assert "North" in found["rows"][0][0] and "Wholesale" in found["rows"][0][0]


def test_the_source_names_pages_that_exist():
    folders = ("agents", "bench", "data", "meadow_tui", "scripts")
    source = "".join(file.read_text() for name in folders for file in (ROOT / name).rglob("*.py"))
    named = {ROOT / page for page in re.findall(r"docs/[\w-]+\.md", source)}
    assert named and named <= PAGES.keys()


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = (page.parent / file).resolve() if file else page
        assert target.exists()
        headings = re.findall(r"(?m)^#+ (.*)", PAGES.get(target, "").lower())
        assert anchor in ["", *(re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings)]


def test_the_architecture_names_files_that_exist():
    roots = {"D": "data/meadow_data", "A": "agents/meadow_agents", "T": "meadow_tui"}
    named = re.findall(r"`([DAT])/([\w/.]*)`", PAGES[ROOT / "docs" / "architecture.md"])
    assert len(named) > 50
    assert [path for root, path in named if not (ROOT / roots[root] / path).exists()] == []

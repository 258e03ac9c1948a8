"""Count the statements that a question costs a server, by the server's own log.

python -m bench.servers
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psycopg

from bench.servers.warehouse import QUESTIONS, statements
from scripts.servers import postgres
from tests.scripted import ScriptedServer, fenced

_LOGGED = re.compile(r"^\d{4}-.*?(?:statement|execute [^:]*): (.*)", re.MULTILINE)


def measure(url: str, log: Path, home: Path, question: str) -> tuple[int, float, str]:
    """Return the statements and the seconds before the first model call, and its prompt."""
    with ScriptedServer() as server:
        server.always_says(fenced("SELECT 1"))
        command = [
            str(Path(sys.executable).with_name("meadow")),
            url,
            "--auto-advance",
            "--no-cache",
        ]
        start, started = log.stat().st_size, time.monotonic()
        with subprocess.Popen(
            [*command, "--instruction", question, *server.flags()],
            env=os.environ | {"MEADOW_HOME": str(home)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ) as process:
            while not server.requests and process.poll() is None:
                time.sleep(0.005)
            seconds, logged = time.monotonic() - started, log.read_bytes()[start:].decode()
        lines = _LOGGED.findall(logged)
        return sum(line.count("; ") + 1 for line in lines), seconds, server.requests[0].text


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="meadow-bench-") as scratch:
        Path(scratch).chmod(0o711)
        with postgres(Path(scratch, "postgres")) as variables:
            url, log = f"{variables['TEST_POSTGRES']}/postgres", Path(scratch, "postgres", "log")
            with psycopg.connect(url, autocommit=True) as admin:
                for sql in statements(orders=500_000, rows=1_000):
                    admin.execute(sql.encode())
                admin.execute("ALTER DATABASE postgres SET log_statement = 'all'")
            for place, (question, (tables, values)) in enumerate(QUESTIONS.items()):
                home = Path(scratch, f"home-{place}")
                first, later = (measure(url, log, home, question) for _ in range(2))
                wanted = [*(f"TABLE {table} " for table in tables), *values]
                print(question)
                print(f"  first start: {first[0]} statements, {first[1]:.1f} s")
                print(f"  later start: {later[0]} statements, {later[1]:.1f} s")
                print(f"  shown: {sum(part in first[2] for part in wanted)} of {len(wanted)}")
                print(f"  the same prompt both times: {first[2] == later[2]}")


if __name__ == "__main__":
    main()

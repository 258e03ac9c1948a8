"""Run a command with real PostgreSQL, MariaDB and Trino servers on loopback.

    python -m scripts.servers .venv/bin/pytest -m server

Their addresses reach the command as TEST_POSTGRES, TEST_MYSQL, TEST_TRINO and TEST_TRINO_TLS.
"""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from hashlib import pbkdf2_hmac
from pathlib import Path

import requests
import trino

TRINO_USER, TRINO_PASSWORD = "analyst", "trino-pä/ss@word"

_TRINO_HOME = Path(os.environ.get("TRINO_ENV", ".servers/trino")).absolute()
_START_SECONDS = 300


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        listeners = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [listener.getsockname()[1] for listener in listeners]


def _postgres_programs() -> Path:
    on_path = shutil.which("initdb")
    found = [
        *Path("/usr/lib/postgresql").glob("*/bin/initdb"),
        *([Path(on_path)] if on_path else []),
    ]
    if not found:
        sys.exit("PostgreSQL is not installed. On Debian: apt-get install postgresql")
    return found[-1].resolve().parent


@contextmanager
def postgres(folder: Path) -> Iterator[dict[str, str]]:
    programs, [port], password = _postgres_programs(), _free_ports(1), secrets.token_hex(8)
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
    folder.mkdir()
    (folder / "password").write_text(password)
    if user:
        shutil.chown(folder, user)

    def run(program: str, *arguments: str) -> None:
        command = [programs / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

    run(
        "initdb",
        "-U",
        "admin",
        "--pwfile=password",
        "-A",
        "scram-sha-256",
        "-E",
        "UTF8",
        "--locale=C",
        "-N",
    )
    settings = f"-p {port} -h 127.0.0.1 -k '' -c fsync=off"
    run("pg_ctl", "-o", settings, "-l", "log", "-w", "start")
    try:
        yield {"TEST_POSTGRES": f"postgresql://admin:{password}@127.0.0.1:{port}"}
    finally:
        run("pg_ctl", "-m", "immediate", "stop")


@contextmanager
def mariadb(folder: Path) -> Iterator[dict[str, str]]:
    program = shutil.which("mariadbd", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not program:
        sys.exit("MariaDB is not installed. On Debian: apt-get install mariadb-server")
    [port], password = _free_ports(1), secrets.token_hex(8)
    folder.mkdir()
    (folder / "init.sql").write_text(
        f"CREATE USER admin@'%' IDENTIFIED BY '{password}';\n"
        "GRANT ALL ON *.* TO admin@'%' WITH GRANT OPTION;\n"
    )
    user = ["--user=root"] if os.geteuid() == 0 else []
    place = ["--no-defaults", f"--datadir={folder}/data", *user]
    subject = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", "key.pem", "-out", "ca.pem"]
    for command in (
        ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *files],
        ["mariadb-install-db", *place, "--skip-test-db"],
    ):
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    settings = [
        *(f"--port={port}", "--bind-address=127.0.0.1", f"--socket={folder}/socket"),
        *(f"--ssl-cert={folder}/ca.pem", f"--ssl-key={folder}/key.pem", "--skip-name-resolve"),
        *(f"--init-file={folder}/init.sql", "--character-set-server=utf8mb4"),
        "--innodb-flush-log-at-trx-commit=0",
    ]
    with _serving("MariaDB", [program, *place, *settings], folder, (folder / "socket").exists):
        url = f"mysql://admin:{password}@127.0.0.1:{port}"
        yield {"TEST_MYSQL": url, "TEST_MYSQL_FOLDER": str(folder)}


@contextmanager
def _serving(
    name: str, command: Sequence[str | Path], folder: Path, is_ready: Callable[[], bool]
) -> Iterator[None]:
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server,
    ):
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not is_ready():
                if server.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"{name} did not start:\n{(folder / 'log').read_text()[-4000:]}")
                time.sleep(0.5)
            yield
        finally:
            server.kill()


def _configure_trino(folder: Path, port: int, tls_port: int) -> None:
    java, salt = _TRINO_HOME / "bin", secrets.token_bytes(16)
    store = ["-keystore", str(folder / "keys.p12"), "-storepass", "changeit", "-alias", "trino"]
    names = ["-dname", "CN=127.0.0.1", "-ext", "san=ip:127.0.0.1", "-keyalg", "RSA"]
    for action in (
        ["-genkeypair", *names],
        ["-exportcert", "-rfc", "-file", str(folder / "ca.pem")],
    ):
        subprocess.run([java / "keytool", *action, *store], check=True, capture_output=True)
    hashed = pbkdf2_hmac("sha1", TRINO_PASSWORD.encode(), salt, 1000, 32)
    files = {
        "etc/config.properties": f"""
            coordinator=true
            node-scheduler.include-coordinator=true
            node.environment=test
            node.bind-ip=127.0.0.1
            node.internal-address=127.0.0.1
            discovery.uri=http://127.0.0.1:{port}
            http-server.http.port={port}
            http-server.log.enabled=false
            http-server.https.enabled=true
            http-server.https.port={tls_port}
            http-server.https.keystore.path={folder}/keys.p12
            http-server.https.keystore.key=changeit
            http-server.authentication.type=PASSWORD,JWT
            http-server.authentication.jwt.key-file={folder}/token.key
            http-server.authentication.allow-insecure-over-http=true
            internal-communication.shared-secret={secrets.token_hex(32)}
            query.max-history=5000
            plugin.dir={folder}/plugin
        """,
        "etc/password-authenticator.properties": f"""
            password-authenticator.name=file
            file.password-file={folder}/passwords
        """,
        "etc/catalog/memory.properties": "connector.name=memory",
        "etc/catalog/tpch.properties": """
            connector.name=tpch
            tpch.column-naming=STANDARD
            tpch.double-type-mapping=DECIMAL
        """,
        "passwords": f"{TRINO_USER}:1000:{salt.hex()}:{hashed.hex()}",
        "token.key": secrets.token_hex(32),
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("\n".join(map(str.strip, text.strip().splitlines())))
    (folder / "plugin").mkdir()
    for plugin in ("memory", "tpch", "password-authenticators"):  # All of them take a minute.
        (folder / "plugin" / plugin).symlink_to(_TRINO_HOME / "opt/trino-server/plugin" / plugin)


@contextmanager
def trino_server(folder: Path) -> Iterator[dict[str, str]]:
    if not (_TRINO_HOME / "opt/trino-server").is_dir():
        sys.exit(
            "Trino is not installed. Run: "
            f"micromamba create -p {_TRINO_HOME} -c conda-forge trino-server"
        )
    port, tls_port = _free_ports(2)
    folder.mkdir()
    _configure_trino(folder, port, tls_port)
    command = [
        _TRINO_HOME / "bin/java",
        *("-Xmx2G", "-XX:TieredStopAtLevel=1", "-Djdk.attach.allowAttachSelf=true"),
        *("-Dconfig=etc/config.properties", "-cp", f"{_TRINO_HOME}/opt/trino-server/lib/*"),
        "io.trino.server.TrinoServer",
    ]
    with _serving("Trino", command, folder, lambda: _answers(port)):
        yield {
            "TEST_TRINO": f"trino://{TRINO_USER}@127.0.0.1:{port}",
            "TEST_TRINO_TLS": f"127.0.0.1:{tls_port}",
            "TEST_TRINO_FOLDER": str(folder),
        }


def _answers(port: int) -> bool:
    """With a real query, since it says that it has started well before it has."""
    with suppress(trino.exceptions.Error, trino.exceptions.HttpError, requests.RequestException):
        cursor = trino.dbapi.connect("127.0.0.1", port, TRINO_USER, max_attempts=1).cursor()
        return bool(cursor.execute("SELECT count(*) FROM tpch.tiny.nation").fetchall())
    return False


def main(command: list[str]) -> int:
    with tempfile.TemporaryDirectory(prefix="meadow-servers-") as scratch:
        Path(scratch).chmod(0o711)
        with (
            postgres(Path(scratch, "postgres")) as first,
            mariadb(Path(scratch, "mariadb")) as second,
            trino_server(Path(scratch, "trino")) as third,
        ):
            variables = os.environ | first | second | third
            return subprocess.run(command, env=variables, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

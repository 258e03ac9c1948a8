"""Sources at URLs, from real servers on loopback."""

import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from meadow_data import QueryError, SourceError, Workspace, limits
from meadow_data.common import digest
from meadow_data.files.downloading import as_a_file

SECRET = "s3cr3t-signature"


@pytest.fixture
def site(tmp_path):
    """A folder that is served with ETags. `site.bodies` lists the files that were sent."""
    folder = tmp_path / "site"
    folder.mkdir()
    bodies = []

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=folder)

        def end_headers(self):
            file = folder / self.path.partition("?")[0].lstrip("/")
            if file.is_file():
                self.send_header("ETag", digest(file.read_text(), 8))
                bodies.extend([file.name] * (self.command == "GET"))
            super().end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.folder, server.bodies = folder, bodies
        server.host = f"127.0.0.1:{server.server_port}"
        yield server
        server.shutdown()


def total(url, table="sales"):
    with Workspace.open(url) as workspace:
        return workspace.run(f"SELECT sum(n) FROM {table}").rows[0][0]


def test_a_file_is_fetched_again_only_when_it_has_changed(site):
    (site.folder / "sales.csv").write_text("n\n1\n2\n")
    url = f"http://{site.host}/sales.csv"
    assert (total(url), total(url), site.bodies) == (3, 3, ["sales.csv"])
    (site.folder / "sales.csv").write_text("n\n5\n6\n")
    assert total(url) == 11


def test_a_glob_follows_the_files_that_are_there(site):
    for month in (1, 2, 3):
        (site.folder / f"sales_{month}.csv").write_text(f"n\n{month}\n")
    url = f"http://{site.host}/sales_*.csv"
    assert total(url) == 6
    (site.folder / "sales_3.csv").unlink()
    assert total(url) == 3


def test_no_credential_is_stored_or_shown(site, meadow, server, home):
    (site.folder / "sales.csv").write_text("n\n1\n2\n")
    server.will_say("```sql\nSELECT sum(n) FROM sales\n```")
    url = f"http://ann:{SECRET}@{site.host}/sales.csv?signature={SECRET}"
    flags = ["--auto-advance", "--effort=fast", *server.flags(), "--instruction=Sum?"]
    ran = meadow(url, *flags)
    gone = meadow("sql", url.replace("sales", "gone"), "SELECT 1")
    resumed = meadow("--resume", *flags)
    assert ran.status == 0 and "the server answered 404" in gone.err
    assert "Give the URL again" in resumed.err
    stored = b"".join(path.read_bytes() + bytes(path) for path in home.rglob("*") if path.is_file())
    assert SECRET.encode() not in stored
    assert SECRET not in ran.out + ran.err + gone.err + resumed.err


def test_a_query_cannot_open_a_url(site):
    (site.folder / "sales.csv").write_text("n\n1\n")
    (site.folder / "other.csv").write_text("n\n1\n")
    with Workspace.open(f"http://{site.host}/sales.csv") as workspace, pytest.raises(QueryError):
        workspace.run(f"SELECT * FROM read_csv('http://{site.host}/other.csv')")
    assert site.bodies == ["sales.csv"]


def test_a_page_and_too_large_a_file_are_refused(site, monkeypatch):
    (site.folder / "page.csv").write_text("<!DOCTYPE html><p>Sign in")
    with pytest.raises(SourceError, match="gives a web page"):
        total(f"http://{site.host}/page.csv")
    monkeypatch.setattr(limits, "DOWNLOAD_BYTES", 10)
    site.bodies.clear()
    with pytest.raises(SourceError, match="over the limit"):
        total(f"http://{site.host}/page.csv")
    assert site.bodies == []


@pytest.mark.parametrize(
    ("link", "file"),
    [
        ("e/2PACX-1v/pubhtml", "e/2PACX-1v/pub?output=xlsx"),
        ("e/2PACX-1v/pub?gid=7&output=csv", "e/2PACX-1v/pub?gid=7&output=csv"),
        ("1AbC/edit?usp=sharing", "1AbC/export?format=xlsx"),
        ("1AbC/edit#gid=12", "1AbC/export?format=csv&gid=12"),
    ],
)
def test_a_google_sheets_link_becomes_that_of_its_file(link, file):
    start = "https://docs.google.com/spreadsheets/d/"
    assert as_a_file(start + link) == start + file


@contextmanager
def bucket(monkeypatch, tmp_path):
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    for name, value in {
        "ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "ACCESS_KEY_ID": "test",
        "SECRET_ACCESS_KEY": SECRET,
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": str(tmp_path / "none"),
        "SHARED_CREDENTIALS_FILE": str(tmp_path / "none"),
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    client = boto3.Session().client("s3")
    client.create_bucket(Bucket="exports")
    try:
        yield lambda key, text: client.put_object(Bucket="exports", Key=key, Body=text)
    finally:
        server.stop()


def test_files_in_s3(monkeypatch, tmp_path):
    with bucket(monkeypatch, tmp_path) as put:
        put("2024/sales_1.csv", "n\n1\n")
        put("2024/sales_2.csv", "n\n2\n")
        assert total("s3://exports/2024/sales_*.csv") == 3
        put("2024/sales_2.csv", "n\n7\n")
        assert total("s3://exports/2024/sales_*.csv") == 8
        assert total("s3://exports/2024/sales_2.csv", "sales_2") == 7
        with pytest.raises(SourceError, match="no such file"):
            total("s3://exports/gone.csv")

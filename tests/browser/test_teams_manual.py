"""The commands of docs/teams.md, in their order, with the tests' own servers for its examples."""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
from importlib import metadata
from pathlib import Path

from tests.browser.conftest import PATIENCE
from tests.browser.review_page import ReviewPage
from tests.browser.studio import SAMPLES
from tests.celery.team import COMMAND, eventually
from tests.services import postgres as postgres_service
from tests.services.oidc import Provider, sign_in
from tests.services.tls import TlsProxy

MANUAL = Path(__file__).parents[2] / "docs" / "teams.md"


class Reader:
    """Follows the manual. Servers that it starts run until `stack` closes."""

    def __init__(self, folder, stack, examples):
        self.folder, self._stack, self.port = folder, stack, postgres_service.free_port()
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("STEPGRAPH_")}
        text = MANUAL.read_text(encoding="utf-8").replace("\\\n", "")
        for example, real in examples.items():
            assert example in text
            text = text.replace(example, real)
        blocks = re.findall(r"(?ms)^```(\w+)\n(.*?)^```", text)
        [settings] = (body for kind, body in blocks if kind == "toml")
        (folder / "sign-in.toml").write_text(settings)
        (folder / "sign-in.toml").chmod(0o600)
        self.lines = [line for kind, body in blocks if kind == "sh" for line in body.splitlines()]
        assert "example.com/" not in settings + "".join(self.lines)

    def next(self, start):
        """Runs the next command, which must start with these words, and returns its output."""
        line = self.lines.pop(0)
        assert line.startswith(start)
        return self.run(*shlex.split(line))

    def run(self, program, *arguments):
        if program == "export":
            return self.env.update([arguments[0].split("=", 1)])
        if program == "pip":  # The tests have these extras already.
            extras = re.fullmatch(r"\.\[(.*)\]", arguments[1])[1].split(",")
            assert set(extras) <= set(metadata.metadata("stepgraph").get_all("Provides-Extra"))
            return None
        command = {"stepgraph": COMMAND, "psql": [postgres_service.programs() / "psql"]}[program]
        options = {"cwd": self.folder, "env": self.env, "text": True, "stdin": subprocess.DEVNULL}
        if arguments[0] not in ("worker", "review"):
            return subprocess.check_output([*command, *arguments], **options)
        arguments += ("--port", str(self.port)) if arguments[0] == "review" else ()
        with (self.folder / f"{arguments[0]}.log").open("w") as log:
            server = subprocess.Popen(
                [*command, *arguments], stdout=subprocess.PIPE, stderr=log, **options
            )
        self._stack.enter_context(server)
        self._stack.callback(server.terminate)
        return server.stdout.readline()


def test_the_manual_takes_a_team_from_nothing_to_all_of_it(browser, tmp_path, postgres, redis_url):
    folder = shutil.copytree(SAMPLES, tmp_path / "shop", ignore=shutil.ignore_patterns(".*"))
    with contextlib.ExitStack() as stack:
        provider, proxy = stack.enter_context(Provider()), stack.enter_context(TlsProxy())
        client = provider.register(proxy.url)
        provider.add_user("day", "day.desk@example.com")
        reader = Reader(
            folder,
            stack,
            {
                "postgresql://admin@db.example.com/postgres": postgres.url(),
                "db.example.com": f"127.0.0.1:{postgres.port}",
                "redis://:REDIS_PASSWORD@queue.example.com/0": redis_url,
                "https://review.example.com": proxy.url,
                "https://login.example.com/.well-known/openid-configuration": client[
                    "server_metadata_url"
                ],
                "CLIENT_ID": client["client_id"],
                "CLIENT_SECRET": client["client_secret"],
            },
        )
        proxy.target = reader.port
        ticket = '{"ticket": "I was charged twice."}'
        reader.run("stepgraph", "run", "dispatch", "--thread", "old", "--input", ticket)

        reader.next("pip install")
        reader.next("psql")
        reader.next("export STEPGRAPH_DB=")
        assert "Imported thread 'old'" in reader.next("stepgraph import")
        reader.next("export STEPGRAPH_BROKER=")
        assert reader.next("stepgraph worker").startswith("Ready for refund")
        assert '"next": ["send_email"]' in reader.next("stepgraph run")
        assert "Send this refund e-mail?" in reader.next("stepgraph inbox")
        reader.next("stepgraph reviewers")
        assert reader.next("stepgraph review ").startswith(proxy.url)

        context = stack.enter_context(browser.new_context(ignore_https_errors=True))
        context.set_default_timeout(PATIENCE)
        (page := context.new_page()).goto(proxy.url)
        sign_in(page, "day")
        review = ReviewPage(page)
        review.find("first")
        review.press("a")
        review.expect_done()
        eventually(lambda: "'first' of 'refund' finished" in (folder / "worker.log").read_text())
        assert "day.desk@example.com  approved" in reader.next("stepgraph decisions")

        postgres.sql(
            "update sg_threads set updated = updated - 31 * 86400 where id = 'old'",
            reader.env["STEPGRAPH_DB"],
        )
        for _ in range(2):
            assert reader.next("stepgraph prune").endswith("'dispatch'  'old'\n")
        left = postgres.sql("select id from sg_threads", reader.env["STEPGRAPH_DB"])
        assert (left, reader.lines) == ([("first",)], [])

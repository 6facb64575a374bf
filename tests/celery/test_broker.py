import contextlib
import subprocess
import sys

import pytest
import trustme

from stepgraph.errors import UsageError
from stepgraph_studio.workspace.team.broker import Broker, BrokerError
from tests.celery.team import COMMAND, Team
from tests.services import redis as redis_service
from tests.services.postgres import free_port
from tests.workspace.projects import write


@pytest.mark.parametrize(
    "url",
    [
        "amqp://me:hush@127.0.0.1/",
        "hush",
        "redis://:hush/up@127.0.0.1:1/0",
        "redis://:hush#up@127.0.0.1:1/0",
        "redis://:hush@127.0.0.1:1/zero",
        "redis://127.0.0.1:1/0?password=hush",
        "rediss://:hush@127.0.0.1:1/0?ssl_cert_reqs=none",
    ],
)
def test_a_bad_url_is_refused_without_being_repeated(url):
    with pytest.raises(UsageError, match="Write redis://") as raised:
        Broker(url)
    assert "hush" not in str(raised.value)


def test_a_wrong_password_is_named_as_the_cause_and_not_shown(redis):
    with pytest.raises(BrokerError, match="invalid username-password") as raised:
        Broker(redis.url.replace(redis_service.PASSWORD, "hush"))
    assert "hush" not in str(raised.value)


def refusal(folder, *arguments, command=COMMAND):
    done = subprocess.run([*command, *arguments], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert redis_service.PASSWORD not in done.stderr
    return done.stderr


@pytest.mark.parametrize("call", ["open g.py", "review g.py", "worker g.py", "run g.py --input {}"])
def test_each_command_says_that_the_broker_is_down(tmp_path, redis, redis_url, call):
    write(tmp_path / "g.py", "graph = chain('a').compile()")
    redis.stop()
    said = refusal(tmp_path, *call.split(), "--broker", redis_url)
    assert said.startswith(f"Error: Cannot use the broker at redis://127.0.0.1:{redis.port}/0: ")


def test_a_worker_says_what_it_lacks(tmp_path, redis_url):
    write(tmp_path / "g.py", "graph = 1 / 0")
    assert "A worker needs a broker" in refusal(tmp_path, "worker", "g.py")
    call = ("worker", "g.py", "--concurrency", "1", "--broker", redis_url)
    assert "No graph has loaded" in refusal(tmp_path, *call)
    bare = "import sys; sys.modules['celery'] = None; import stepgraph_studio.__main__"
    said = refusal(tmp_path, *call, command=[sys.executable, "-c", bare])
    assert 'pip install "stepgraph[celery]"' in said


def test_over_tls_the_servers_certificate_is_checked(tmp_path):
    redis_service.require()
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(trusted := tmp_path / "ca.pem")
    own = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
    own.write_to_path(key := tmp_path / "server.pem")
    tls = ("--tls-port", port, "--tls-cert-file", key, "--tls-key-file", key)
    url = f"rediss://:{redis_service.PASSWORD}@127.0.0.1:{port}/0"
    with contextlib.ExitStack() as stack:
        stack.enter_context(redis_service.Redis(*tls, "--tls-auth-clients", "no"))
        with pytest.raises(BrokerError, match="certificate verify failed"):
            Broker(url)
        url += f"?ssl_ca_certs={trusted}"
        team = stack.enter_context(Team(tmp_path, tmp_path / "runs.db", url, ["stepgraph"]))
        team.hire()
        thread = team.start(stack.enter_context(team.workspace()), "stepgraph-quick")
        assert team.rests(thread) == ("finished", "")

"""Who may review, where the console may listen, and the provider's settings."""

import contextlib
import json
import subprocess
import sys
import time

import pytest
from starlette.requests import HTTPConnection
from streamlit.web.server.starlette.starlette_app_utils import create_signed_value

from stepgraph.errors import UsageError
from stepgraph.record.reviewers import Reviewers
from stepgraph.record.store import Record
from stepgraph_studio.review import accounts, links, provider
from stepgraph_studio.review.site import Site
from stepgraph_studio.web.console import sign_in
from tests.services.oidc import write_settings

PUBLIC = "https://review.example.com"
SETTINGS = {
    "client_id": "console",
    "client_secret": "s3cret-value",
    "server_metadata_url": "https://login.invalid/metadata",
}


@pytest.fixture
def record(source):
    with contextlib.closing(Record(source)) as record:
        yield record


def test_only_a_verified_and_listed_address_or_a_listed_account_holds(record):
    def holder(email, verified=True, sub="1"):
        return accounts.holder(record, {"sub": sub, "email": email, "email_verified": verified})

    assert accounts.allow(record, " Kiosk@Example.com ") == "kiosk@example.com"
    accounts.allow(record, "sub:Ab")
    for verified in (True, "true"):
        assert holder("KIOSK@example.com", verified) == "kiosk@example.com"
    for verified in (False, "false", None, 1):
        assert holder("kiosk@example.com", verified) is None
    for other in ("\N{KELVIN SIGN}iosk@example.com", "sub:Ab", "a\0@b", ["kiosk@example.com"]):
        assert holder(other) is None
    assert [holder(None, sub=sub) for sub in ("Ab", "ab")] == ["sub:Ab", None]
    links.revoke(record, "Kiosk@example.com")
    assert holder("kiosk@example.com") is None


def test_links_and_accounts_do_not_stand_in_for_each_other(record):
    links.make_token(record, "link@example.com")
    accounts.allow(record, "account@example.com")
    claims = {"sub": "1", "email": "link@example.com", "email_verified": True}
    assert accounts.holder(record, claims) is None
    for (stored,) in record.db.rows("select digest from sg_reviewers"):
        assert links.holder(record, stored) is None
    assert [one.signs_in for one in Reviewers(record.db).all()] == [True, False]


@pytest.mark.parametrize("who", ["", "Night desk", "*@example.com", "a@b.c,d@e.f", "sub:"])
def test_what_names_no_single_account_is_not_listed(who):
    with (
        contextlib.closing(Record(":memory:")) as record,
        pytest.raises(UsageError, match="sub:ID"),
    ):
        accounts.allow(record, who)


def test_a_console_that_others_reach_needs_identities_and_a_public_url(record):
    for local in ("127.0.0.1", "::1", "localhost"):
        Site(local).check(record, has_sign_in=False)
    accounts.allow(record, "a@example.com")
    links.make_token(record, "Gone")
    links.revoke(record, "Gone")
    for site in (Site("0.0.0.0", PUBLIC), Site("::"), Site(""), Site(public_url=PUBLIC)):
        with pytest.raises(UsageError, match="--sign-in FILE"):
            site.check(record, has_sign_in=False)
    Site("0.0.0.0", PUBLIC).check(record, has_sign_in=True)
    links.make_token(record, "Desk")
    Site("0.0.0.0", PUBLIC).check(record, has_sign_in=False)
    with pytest.raises(UsageError, match="needs --public-url"):
        Site("0.0.0.0").check(record, has_sign_in=True)


def test_the_command_refuses_to_listen_beyond_loopback_for_nobody(office, tmp_path):
    command = [sys.executable, "-m", "stepgraph_studio", "review", str(office.folder)]
    command += ["--db", str(tmp_path / "runs.db"), "--host", "0.0.0.0", "--port", "0"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert "each reviewer needs an identity" in done.stderr


@pytest.mark.parametrize(
    ("url", "origin"),
    [
        ("https://Review.Example.com:443/", PUBLIC),
        ("https://prüfen.example:8443", "https://xn--prfen-lva.example:8443"),
        ("http://[::1]:81", "http://[::1]:81"),
    ],
)
def test_a_public_url_is_written_as_a_browser_writes_it(url, origin):
    assert Site(public_url=url).origin(1) == origin


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("http://review.example.com", "https://"),
        ("review.example.com", "https://"),
        (f"{PUBLIC}/review", "under a path"),
        (f"{PUBLIC}:port", "invalid host or port"),
    ],
)
def test_a_public_url_that_cannot_work_is_refused(url, words):
    with pytest.raises(UsageError, match=words):
        Site(public_url=url).origin(1)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"client_secret": ["s3cret-value"]}, "client_secret"),
        ({"client_id": ""}, "must not be empty"),
        ({"cookie_secrte": "s3cret-value"}, "cookie_secrte"),
        ({"cookie_secret": "s3cret-value"}, "at least 32"),
        ({"server_metadata_url": "http://login.invalid/metadata"}, "https://"),
        ({"redirect_uri": PUBLIC}, "must end in /oauth2callback"),
        ({"redirect_uri": "https://old.example.com/oauth2callback"}, "does not match"),
        ({"not a key": "s3cret-value"}, "not valid TOML"),
    ],
)
def test_wrong_settings_are_named_and_never_quoted(tmp_path, change, words):
    file = write_settings(tmp_path / "sign-in.toml", SETTINGS | change)
    with pytest.raises(UsageError, match=words) as raised:
        provider.read(file).public_url(PUBLIC)
    assert "s3cret-value" not in str(raised.value)


def test_a_streamlit_apps_settings_give_the_public_url(tmp_path):
    own = {"redirect_uri": f"{PUBLIC}/oauth2callback", "cookie_secret": "x" * 32}
    read = provider.read(write_settings(tmp_path / "secrets.toml", SETTINGS | own))
    assert read.public_url(None) == read.public_url(f"{PUBLIC}/").rstrip("/") == PUBLIC
    assert "s3cret-value" not in repr(read)


def test_a_sign_in_outlasts_a_restart_but_not_its_time_or_its_provider(record, monkeypatch):
    monkeypatch.setattr(sign_in, "_configure", lambda *_: None)  # Streamlit's settings are global.

    def started(**change):
        settings = provider.Provider(**SETTINGS | {"cookie_secret": "x" * 32} | change)
        return sign_in.SignIn(record, settings, PUBLIC)

    def visit(age):
        claims = json.dumps({"sub": "1", "iat": time.time() - age})
        cookie = create_signed_value(started().secret, "_streamlit_user", claims)
        headers = [(b"cookie", b"_streamlit_user=" + cookie)]
        return HTTPConnection({"type": "websocket", "headers": headers})

    accounts.allow(record, "sub:1")
    assert started().identify(visit(11 * 3600)) == "sub:1"
    assert started().identify(visit(13 * 3600)) is None
    assert started(server_metadata_url="https://other.invalid").identify(visit(0)) is None

"""The console behind a TLS proxy, with a local OIDC provider, in Chromium."""

import json
import ssl

import httpx
import pytest
from playwright.sync_api import expect

from stepgraph_studio.review import links
from tests.browser.conftest import PATIENCE
from tests.browser.review_page import Console, ReviewPage, speak
from tests.review.office import Office
from tests.services.oidc import Provider, sign_in, write_settings
from tests.services.tls import TlsProxy

WATCH = """
import sys

def watch(event, details):
    if event in ("socket.connect", "socket.getaddrinfo"):
        place = details[1] if event == "socket.connect" else details
        host = place[0].decode() if isinstance(place[0], bytes) else place[0]
        with open({log!r}, "a") as log:
            print(host, place[1], file=log)
        if host != "127.0.0.1":
            raise OSError("The tests reach no other machine.")

sys.addaudithook(watch)
"""


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    office = Office(tmp_path_factory.mktemp("office"), runtimes=["stepgraph"])
    yield office
    office.close()


@pytest.fixture(scope="module")
def provider():
    with Provider() as provider:
        yield provider


class Team:
    """A console behind its own proxy. What it prints, and whom it calls, is kept in files."""

    def __init__(self, office, folder, proxy, settings):
        self.url, self.settings = proxy.url, settings
        self.log, self.calls = folder / "log", folder / "calls"
        (folder / "sitecustomize.py").write_text(WATCH.format(log=str(self.calls)))
        options = ["--public-url", proxy.url]
        if settings:
            options += ["--sign-in", str(write_settings(folder / "sign-in.toml", settings))]
        self.console = Console(
            office.folder, office.db, env={"PYTHONPATH": str(folder)}, options=options, log=self.log
        )
        proxy.target, self._trust = self.console.port, ssl.create_default_context()
        proxy.authority.configure_trust(self._trust)

    def get(self, path, **headers):
        return httpx.get(self.url + path, headers=headers, verify=self._trust, trust_env=False)


@pytest.fixture(scope="module")
def team(office, provider, tmp_path_factory):
    with TlsProxy() as proxy:
        team = Team(office, tmp_path_factory.mktemp("team"), proxy, provider.register(proxy.url))
        with team.console:
            yield team


@pytest.fixture
def page(browser):
    """With no cookies. It fails its test on a script error or a request to another machine."""
    with browser.new_context(ignore_https_errors=True) as context:
        context.set_default_timeout(PATIENCE)
        faults, local = [], ("https://localhost:", "http://127.0.0.1:")
        context.on("weberror", lambda error: faults.append(error.error.stack))
        context.on("request", lambda sent: sent.url.startswith(local) or faults.append(sent.url))
        yield context.new_page()
    assert faults == []


@pytest.fixture
def enter(page, team, provider):
    def enter(account, email, *, verified=True, listed=True):
        provider.add_user(account, email, verified)
        if listed:
            team.console.reviewers("--allow", email)
        page.goto(team.url)
        sign_in(page, account)
        return ReviewPage(page)

    return enter


def heading(page):
    return expect(page.get_by_role("heading").first)


def test_a_listed_reviewer_signs_in_and_the_log_names_the_account(office, team, enter, page):
    thread, sockets = office.start("stepgraph-mail"), []
    page.on("websocket", lambda socket: sockets.append(socket.url))
    review = enter("day", "Day.Desk@example.com")
    review.find(thread)
    review.press("a")
    review.expect_done()
    assert office.decisions.search(thread)[0].reviewer == "day.desk@example.com"
    assert office.effects(thread) == ["sent"]
    assert sockets == [team.url.replace("https", "wss") + "/stepgraph/review"]
    cookies = page.context.cookies(team.url)
    assert cookies and all(cookie["secure"] and cookie["httpOnly"] for cookie in cookies)
    assert "day.desk@" in page.request.get(f"{team.url}/stepgraph/review/decisions.csv").text()


def test_removal_shuts_an_open_tab_at_once(office, team, enter, page):
    thread = office.start("stepgraph-mail")
    enter("night", "night@example.com").find(thread)
    team.console.reviewers("--revoke", "Night@example.com")
    expect(page.get_by_role("alert")).to_contain_text("You can no longer review here")
    expect(page.locator("body")).not_to_contain_text(thread)
    assert speak(page, "/stepgraph/review", "open")["revoked"]
    assert page.request.get(f"{team.url}/stepgraph/review/decisions.csv").status == 403
    page.reload()
    heading(page).to_have_text("You are not on the list of reviewers")
    team.console.reviewers("--allow", "night@example.com")
    page.reload()
    ReviewPage(page).find(thread)


@pytest.mark.parametrize("verified", [False, None])
def test_an_unverified_address_is_not_trusted_but_its_account_can_be_listed(
    team, enter, page, verified
):
    enter(f"claimed-{verified}", "lead@example.com", verified=verified)
    heading(page).to_have_text("Your e-mail address is not verified")
    assert speak(page, "/stepgraph/review", "open")["revoked"]
    team.console.reviewers("--allow", page.locator("main b").inner_text())
    page.reload()
    expect(page.get_by_text("Reviewing as").locator("..")).to_contain_text(
        f"sub:claimed-{verified}"
    )


def test_an_address_from_the_provider_stays_text(enter, page):
    enter("markup", "<i>x</i>@example.com", listed=False)
    expect(page.locator("main b")).to_have_text("<i>x</i>@example.com")


def test_signing_out_ends_the_other_tabs_too(office, team, enter, page):
    thread = office.start("stepgraph-mail")
    review = enter("shared", "shared@example.com")
    review.find(thread)
    with page.context.new_page() as other:
        other.goto(team.url)
        other.get_by_role("link", name="Sign out").click()
        other.get_by_role("button", name="End session").click()
        heading(other).to_have_text("Sign in to review")
    review.press("a")
    expect(page.get_by_role("alert")).to_contain_text("Your sign-in has ended")
    assert office.decisions.search(thread) == []


def test_a_cancelled_sign_in_says_so(team, page):
    page.goto(team.url)
    page.get_by_role("link", name="Sign in").click()
    page.get_by_role("button", name="Deny").click()
    heading(page).to_have_text("Signing in did not finish")


def test_neither_a_personal_link_nor_an_unsigned_cookie_stands_in_for_signing_in(team):
    link = team.console.reviewers("--add", "By link", "--public-url", team.url)
    team.console.reviewers("--allow", "made-up@example.com")
    claims = {"sub": "x", "email": "made-up@example.com", "email_verified": True, "iat": 2**40}
    for response in (
        team.get(link.removeprefix(team.url)),
        team.get("/stepgraph/review/decisions.json"),
        team.get("/", cookie=f"_streamlit_user={json.dumps(claims)}"),
    ):
        assert (response.status_code, "Sign in to review" in response.text) == (403, True)


def test_signing_in_opens_no_way_into_the_studio_or_streamlit(team, enter, page):
    enter("curious", "curious@example.com")
    expect(page.get_by_text("Reviewing as")).to_be_visible()
    for path in ("debug", "build", "_stcore/health", "_stcore/upload_file/a/b", "media/a"):
        assert page.request.get(f"{team.url}/{path}").status == 404
    for path in ("/_stcore/stream", "/stepgraph/debugger"):
        assert speak(page, path, "open") is None
    assert speak(page, "/stepgraph/review", "run") is None


def test_the_server_calls_only_the_provider_and_keeps_the_secret(team, provider, enter, page):
    for headers in ({"origin": "https://elsewhere.invalid"}, {"host": "elsewhere.invalid"}):
        for path in ("/", "/sign-in", "/oauth2callback", "/_stcore/stream"):
            assert "answers only" in team.get(path, **headers).text
    seen = []
    page.on("request", lambda request: seen.append(request.url))
    enter("watched", "watched@example.com")
    expect(page.get_by_text("Reviewing as")).to_be_visible()
    assert set(team.calls.read_text().splitlines()) == {f"127.0.0.1 {provider.port}"}
    seen += [page.content(), team.log.read_text(), *team.console.process.args]
    assert team.settings["client_secret"] not in "".join(seen)


def test_a_wrong_secret_or_a_provider_that_is_down_is_explained(office, page, tmp_path):
    with TlsProxy() as proxy, Provider() as provider:
        settings = provider.register(proxy.url) | {"client_secret": "mistyped-s3cret"}
        team = Team(office, tmp_path, proxy, settings)
        with team.console:
            page.goto(team.url)
            sign_in(page, "anyone")
            heading(page).to_have_text("Signing in did not finish")
            provider.__exit__()
            page.get_by_role("link", name="Try again").click()
            heading(page).to_have_text("The sign-in service cannot be reached")
    log = team.log.read_text()
    assert "invalid_client" in log and "mistyped-s3cret" not in log + page.content()


def test_personal_links_work_behind_the_proxy_and_no_other_link_is_printed(office, page, tmp_path):
    token, thread = links.make_token(office.record, "Far desk"), office.start("stepgraph-mail")
    with TlsProxy() as proxy, (team := Team(office, tmp_path, proxy, None)).console:
        assert team.console.url == f"{proxy.url}/"
        page.goto(links.address(proxy.url, token))
        review = ReviewPage(page)
        review.find(thread)
        review.press("a")
        review.expect_done()
    assert office.decisions.search(thread)[0].reviewer == "Far desk"

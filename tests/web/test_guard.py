import pytest
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route, WebSocketRoute
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from stepgraph_studio.web.guard import Guard

OWN = "http://127.0.0.1:8642"
SOCKET = "ws://127.0.0.1:8642/socket"


async def greet(socket):
    await socket.accept()
    await socket.send_text("in")
    await socket.close()


@pytest.fixture
def stranger():
    """A client that calls the guarded app in this process, with no network."""
    routes = [WebSocketRoute("/socket", greet), Route("/{rest:path}", PlainTextResponse("in"))]
    guarded = Guard(Starlette(routes=routes), port=8642, token="right")
    return TestClient(guarded, base_url=OWN, follow_redirects=False)


@pytest.fixture
def member(stranger):
    stranger.get("/?token=right")
    return stranger


@pytest.mark.parametrize("path", ["/", "/?token=wrong", "/?token=é", "/_stcore/health", "/a.js"])
def test_nothing_is_served_without_the_token(stranger, path):
    response = stranger.get(path)
    assert response.status_code == 403
    assert "needs its token" in response.text


def test_the_token_moves_from_the_address_to_a_cookie_that_scripts_cannot_read(stranger):
    response = stranger.get("/store?graph=a+b&token=right")
    assert response.headers["location"] == "/store?graph=a+b"
    assert response.headers["set-cookie"].startswith("stepgraph-8642=right; HttpOnly")
    assert stranger.get("/").text == "in"


def test_the_redirect_stays_on_this_server(stranger):
    response = stranger.get(f"{OWN}//elsewhere.invalid/?token=right")
    assert response.headers["location"] == "/elsewhere.invalid/"


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "rebound.invalid:8642"},
        {"host": "127.0.0.1:8643"},
        {"origin": "http://127.0.0.1:8643"},
        {"origin": "null"},
        {"sec-fetch-site": "same-site", "sec-fetch-dest": "script"},
        {"sec-fetch-site": "cross-site", "sec-fetch-dest": "iframe"},
    ],
)
def test_the_token_does_not_help_another_host_or_page(member, headers):
    assert member.get("/", headers=headers | {"cookie": "stepgraph-8642=right"}).status_code == 403


def test_a_link_from_another_page_opens(member):
    headers = {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}
    assert member.get("/", headers=headers).text == "in"


def test_a_websocket_needs_both_the_token_and_our_origin(stranger):
    cookie = {"cookie": "stepgraph-8642=right"}
    for headers in ({"origin": OWN}, cookie, cookie | {"origin": "http://localhost:3000"}):
        with (
            pytest.raises(WebSocketDisconnect),
            stranger.websocket_connect(SOCKET, headers=headers),
        ):
            pass
    with stranger.websocket_connect(SOCKET, headers=cookie | {"origin": OWN}) as socket:
        assert socket.receive_text() == "in"


def test_pages_may_load_nothing_from_elsewhere_and_cannot_be_framed(member):
    policy = member.get("/").headers["content-security-policy"]
    for rule in ("default-src 'self'", "img-src 'self' data: blob:", "frame-ancestors 'none'"):
        assert rule in policy.split("; ")

import http.client
import json
import socket
from contextlib import closing

import pytest

from stepgraph.errors import UsageError
from stepgraph_studio.web.server import serve
from tests.browser.studio import SAMPLES, Studio


def test_a_busy_port_is_refused_by_name():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(UsageError, match=f"port {port}: another program is using it"):
            serve(None, port=port, open_browser=False)


def test_streamlits_own_routes_are_guarded_whatever_the_folders_settings_say(tmp_path):
    home, settings = tmp_path / "home", tmp_path / ".streamlit" / "config.toml"
    home.mkdir()
    settings.parent.mkdir()
    settings.write_text('[server]\nbaseUrlPath = "x"\n[client]\nallowedOrigins = ["*"]\n')
    with Studio(SAMPLES / "refund.py", tmp_path / "runs.db", env={"HOME": str(home)}) as studio:

        def get(path, **headers):
            with closing(http.client.HTTPConnection("127.0.0.1", studio.port)) as connection:
                connection.request("GET", path, headers=headers)
                response = connection.getresponse()
                return response.status, response.read()

        for path in ("/", "/_stcore/health", "/_stcore/host-config", "/_stcore/metrics"):
            assert get(path)[0] == 403
        cookie = f"stepgraph-{studio.port}={studio.url.partition('token=')[2]}"
        assert json.loads(get("/_stcore/host-config", cookie=cookie)[1])["allowedOrigins"] == []
    assert not (home / ".streamlit").exists()

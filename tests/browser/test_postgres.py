import shutil

from playwright.sync_api import expect

from stepgraph import PostgresSaver
from tests.browser import graphs
from tests.browser.debug_page import DebugPage
from tests.browser.studio import Studio
from tests.services.postgres import PASSWORD

IMPATIENT = "from stepgraph.record.postgres import session\nsession.PATIENCE = 0\n"


def test_a_page_follows_an_app_through_an_outage(page, postgres, postgres_url, tmp_path, capfd):
    (tmp_path / "sitecustomize.py").write_text(IMPATIENT)
    thread = {"configurable": {"thread_id": "from-app"}}
    with (
        PostgresSaver(postgres_url) as saver,
        Studio(
            shutil.copy(graphs.__file__, tmp_path), postgres_url, env={"PYTHONPATH": str(tmp_path)}
        ) as studio,
    ):
        app = graphs.loop.builder.compile(checkpointer=saver, interrupt_before=["report"])
        app.invoke({"n": 0, "limit": 2}, thread)
        debug = DebugPage(page, studio)
        page.goto(studio.link(thread="from-app"))
        debug.wait("paused before report", 2)
        postgres.stop()
        expect(page.get_by_text("The database cannot be reached")).to_be_visible()
        postgres.start()
        app.invoke(None, thread)
        debug.wait("finished", 3)
        expect(page.get_by_text("The database cannot be reached")).to_be_hidden()
        assert PASSWORD not in page.content() + debug.panel.inner_text()
    assert PASSWORD not in "".join(capfd.readouterr())

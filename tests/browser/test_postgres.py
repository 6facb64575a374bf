import contextlib
import shutil

from playwright.sync_api import expect

from stepgraph import PostgresSaver
from tests.browser import graphs
from tests.browser.debug_page import DebugPage
from tests.browser.review_page import Console, ReviewPage
from tests.browser.studio import Studio
from tests.review.office import Office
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


def test_the_console_keeps_the_item_and_its_typing_through_an_outage(
    page, postgres, postgres_url, tmp_path
):
    (tmp_path / "sitecustomize.py").write_text(IMPATIENT)
    log, env = tmp_path / "log", {"PYTHONPATH": str(tmp_path)}
    with (
        contextlib.closing(Office(tmp_path, ["stepgraph"], db=postgres_url)) as office,
        Console(tmp_path, postgres_url, env=env, log=log) as console,
        page.context.new_page() as late,
    ):
        first, second = (office.start("stepgraph-mail") for _ in range(2))
        page.goto(console.reviewers("--add", "Desk"))
        review = ReviewPage(page)
        expect(review.rows).to_have_count(2)
        review.press("j")
        expect(review.item).to_contain_text(second)
        review.press("r")
        review.field("Reason").fill("Not our customer")
        postgres.stop()
        review.press("Control+Enter")
        expect(page.get_by_text("The database cannot be reached")).to_be_visible()
        assert late.goto(console.origin).status == 503
        postgres.start()
        expect(page.get_by_text("decide it again")).to_be_visible()
        expect(late.get_by_text("Reviewing as")).to_be_visible()
        expect(review.field("Reason")).to_have_value("Not our customer")
        review.press("Control+Enter")
        review.expect_done()
        [made] = office.decisions.search("")
        assert (made.thread, made.reason) == (second, "Not our customer")
        expect(review.item).to_contain_text(first)
    assert PASSWORD not in log.read_text()

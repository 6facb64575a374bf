from playwright.sync_api import expect

from tests.browser.debug_page import DebugPage
from tests.browser.studio import Studio
from tests.celery.team import Team
from tests.services import postgres, redis


def test_a_run_is_stepped_followed_stopped_and_taken_up_on_workers(
    page, runtime, tmp_path, postgres_url, redis_url, capfd
):
    with (
        Team(tmp_path, postgres_url, redis_url, [runtime]) as team,
        Studio(tmp_path, postgres_url, env=team.env) as studio,
    ):
        debug = DebugPage(page, studio, f"{runtime}-").open("slow")
        debug.give({"case": "c"})
        debug.press("Run")
        expect(debug.alert).to_contain_text(f"No worker is running graph '{runtime}-slow'")
        shown = debug.alert.inner_text()

        doomed = team.hire()
        debug.press("Step", "paused before wait", 1)
        debug.press("Continue", "running wait")
        expect(page.get_by_text("waiting with [secret]")).to_be_visible()
        debug.press("Stop", "stopped in wait")
        debug.press("Continue", "running wait")

        team.reaches("c", "wait", times=2)
        team.kill(doomed)
        debug.wait("waiting for a worker")
        team.release("c")
        team.hire()
        debug.wait("finished", 3)
        assert team.effects("c") == ["first", "wait", "wait", "wait", "last"]
        shown += page.content() + debug.panel.inner_text()
    shown += "".join(capfd.readouterr())
    assert postgres.PASSWORD not in shown and redis.PASSWORD not in shown

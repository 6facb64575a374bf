import json
import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.debug_page import DebugPage
from tests.browser.projects import RUNTIMES, for_runtime, sample
from tests.browser.studio import NO_CHROMIUM, Studio, find_chromium

PATIENCE = 30_000
GRAPHS = (
    *("loop", "parallel", "asking", "echoing", "unruly"),
    *("typed", "chat", "streaming", "remembering"),
)


@pytest.fixture(scope="module")
def browser():
    """One to a module: while Playwright runs, no other test in the process can use asyncio."""
    with sync_playwright() as playwright:
        if (chromium := find_chromium(playwright)) is None:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(NO_CHROMIUM)
        expect.set_options(timeout=PATIENCE)
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def context(browser):
    """Shared, so that Streamlit's scripts are fetched and compiled once."""
    context = browser.new_context(viewport={"width": 1440, "height": 900})
    context.set_default_timeout(PATIENCE)
    return context


@pytest.fixture
def page(context):
    """Fails its test on any script error, and on any request that leaves this machine."""
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error.stack))
    local = ("http://127.0.0.1:", "blob:", "data:")
    page.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


@pytest.fixture(params=RUNTIMES)
def runtime(request):
    return request.param


@pytest.fixture(scope="session")
def studio(tmp_path_factory):
    """One studio with every test graph on both runtimes, under ids such as `langgraph-loop`."""
    folder = tmp_path_factory.mktemp("project")
    source, graphs = Path(__file__).with_name("graphs.py").read_text(), {}
    for runtime in RUNTIMES:
        (folder / f"on_{runtime}.py").write_text(for_runtime(source, runtime))
        graphs |= {f"{runtime}-{name}": f"./on_{runtime}.py:{name}" for name in GRAPHS}
        shutil.copy(sample("subgraph", runtime), folder / f"nested_{runtime}.py")
        graphs[f"{runtime}-subgraph"] = f"./nested_{runtime}.py:graph"
    shutil.copy(sample("revise", "stepgraph"), folder)
    graphs["stepgraph-revise"] = "./revise.py:graph"
    (folder / "langgraph.json").write_text(json.dumps({"graphs": graphs}))
    with Studio(folder, tmp_path_factory.mktemp("record") / "runs.db") as studio:
        yield studio


@pytest.fixture
def debug(page, studio, runtime):
    """The Debug page, once for each runtime."""
    return DebugPage(page, studio, f"{runtime}-")


@pytest.fixture
def debug_once(page, studio):
    """For what happens in the page alone, and so cannot differ between the runtimes."""
    return DebugPage(page, studio, "stepgraph-")

"""A component lives exactly as long as it is on the page, however Streamlit calls it."""

import pytest
from playwright.sync_api import expect

KEEP_SCRIPTS = """
const create = URL.createObjectURL;
URL.createObjectURL = (blob) => {
  const url = create(blob);
  if (blob.type === "text/javascript") window.componentScript = url;
  return url;
};
"""
OVERTAKEN_RERUN = """async (root) => {
  const { live } = root, { default: call } = await import(componentScript);
  const data = live.data ?? { height: root.style.height };
  call({ parentElement: root.getRootNode(), data, setTriggerValue: live.report })();
  return root.live === live && live.line.socket.readyState === WebSocket.OPEN;
}"""


@pytest.mark.parametrize(
    ("name", "root"), [("Debug", ".debugger"), ("Review", ".console"), ("Build", ".builder")]
)
def test_it_outlasts_an_overtaken_rerun_and_ends_with_its_page(debug_once, name, root):
    page = debug_once.page
    page.add_init_script(KEEP_SCRIPTS)
    debug_once.open("loop")
    page.get_by_role("link", name=name, exact=True).click()
    component = page.locator(root).element_handle()
    page.wait_for_function("root => root.live?.line.socket.readyState === 1", arg=component)
    assert component.evaluate(OVERTAKEN_RERUN)

    socket = component.evaluate_handle("root => root.live.line.socket")
    page.get_by_role("link", name="Store", exact=True).click()
    expect(page.locator(root)).to_have_count(0)
    page.wait_for_function("socket => socket.readyState === WebSocket.CLOSED", arg=socket)


def test_a_report_sent_as_the_reader_leaves_does_no_harm(debug_once):
    page = debug_once.open("loop").page
    leave = """(link, { live }) => {
      link.click();
      live.report("place", { ...live.app.state.place, visit: live.data.visit });
    }"""
    component = page.locator(".debugger").element_handle()
    page.get_by_role("link", name="Store", exact=True).evaluate(leave, component)
    page.get_by_role("button", name="Add item").click()
    expect(page.get_by_role("dialog").get_by_label("Namespace path")).to_be_visible()

"""The Debug page as a user meets it: by the roles and names of its controls."""

import json

from playwright.sync_api import expect


class DebugPage:
    def __init__(self, page, studio, prefix=""):
        self.page, self.studio, self._prefix = page, studio, prefix
        self.status = page.locator(".status")
        self.timeline = page.get_by_role("slider", name="Timeline")
        self.panel = page.get_by_role("tabpanel")
        self.steps = page.get_by_role("navigation", name="Steps")
        self.dialog = page.get_by_role("dialog")
        self.alert = page.get_by_role("alert")
        self.lit = page.locator("[data-node][aria-current]")

    def open(self, graph, status="ready", **place):
        self.page.goto(self.studio.link(graph=self._prefix + graph, **place))
        self.wait(status)
        return self

    def wait(self, status, position=None):
        if position is not None:
            expect(self.timeline).to_have_attribute("aria-valuenow", str(position))
        expect(self.status).to_contain_text(status)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, name, status=None, position=None):
        self.button(name).click()
        if status:
            self.wait(status, position)

    def field(self, name):
        return self.page.get_by_label(name, exact=True)

    def outrun_preview(self, field, value, button):
        """Changes a field and presses a button at once. Returns the acts that the page sends."""
        script = """async (field, [value, button]) => {
          const { send } = WebSocket.prototype, acts = [];
          WebSocket.prototype.send = function (message) {
            if (typeof message === "string") acts.push(JSON.parse(message).action);
            send.call(this, message);
          };
          field[typeof value === "boolean" ? "checked" : "value"] = value;
          field.dispatchEvent(new Event("input", { bubbles: true }));
          button.click();
          await new Promise((resolve) => setTimeout(resolve, 250)); // A preview is due by then.
          WebSocket.prototype.send = send;
          return acts.filter(Boolean);
        }"""
        changed = self.dialog.get_by_label(field, exact=True)
        return changed.evaluate(script, [value, self.button(button).element_handle()])

    def give(self, value):
        """Types an input as JSON."""
        self.press("JSON")
        self.field("Input as JSON").fill(value if isinstance(value, str) else json.dumps(value))

    def run(self, value, status="finished"):
        self.give(value)
        self.press("Run", status)

    def go_to(self, position):
        self.timeline.fill(str(position))
        expect(self.timeline).to_have_attribute("aria-valuenow", str(position))

    def tab(self, name):
        self.page.get_by_role("tab", name=name).click()

    def node(self, key):
        return self.page.locator(f'[data-node="{key}"]')

    def key(self, name):
        return self.panel.locator(f'[data-key="{name}"]')

    def choose(self, picker, option):
        box = self.page.get_by_role("combobox", name=picker)
        box.click()
        box.fill(option)
        self.page.get_by_role("option", name=option).first.click()

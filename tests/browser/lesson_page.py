"""A lesson as a learner meets it."""

from playwright.sync_api import expect

from tests.browser.debug_page import DebugPage


class LessonPage(DebugPage):
    def __init__(self, page, studio):
        super().__init__(page, studio)
        self.pane = page.get_by_role("complementary", name="Lesson")
        self.card = self.pane.get_by_role("article")
        self.verdict = self.pane.get_by_role("status")
        self.code = self.field("Code")
        self.unmet = self.pane.locator('[data-holds="false"]')

    def start(self, lesson):
        self.page.goto(self.studio.link(lesson=lesson).replace("/?", "/learn?"))
        self.settle(1)
        return self

    def settle(self, number):
        """Waits until a card is shown, and its run is at rest."""
        expect(self.button(f"Card {number}")).to_have_attribute("aria-current", "step")
        expect(self.card).to_have_attribute("aria-busy", "false")
        expect(self.pane.get_by_role("alert")).to_have_count(0)

    def turn(self, number):
        self.press(f"Card {number}")
        self.settle(number)

    def guess(self, text):
        if self.pane.get_by_role("textbox").count():
            self.pane.get_by_role("textbox").fill(text)
            text = "Check"
        self.pane.get_by_role("button", name=text, exact=True).click()

    def rewrite(self, old, new):
        """Changes the original in one place, whatever was tried before, and runs it."""
        if not self.code.is_visible():
            self.press("Edit code")
        self.press("Restore the original")
        head, found, tail = self.code.input_value().rpartition(old)
        assert found
        self.code.fill(head + new + tail)
        self.press("Run and check")

"""The reviewer console's server, and its page as a reviewer uses it."""

import subprocess
import sys
from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.browser.studio import Studio

STEPGRAPH = [sys.executable, "-m", "stepgraph_studio"]


class Console(Studio):
    """The real `stepgraph review`, in a process of its own."""

    def start(self):
        command = [*STEPGRAPH, "review", str(self.project), "--db", str(self.db), "--no-browser"]
        command += ["--port", str(self.port or 0)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().strip()
        self.port = urlsplit(self.url).port
        self.origin = f"http://127.0.0.1:{self.port}"

    def reviewers(self, *arguments):
        command = [*STEPGRAPH, "reviewers", "--db", str(self.db), "--port", str(self.port)]
        return subprocess.check_output([*command, *arguments], text=True).strip()


class ReviewPage:
    def __init__(self, page):
        self.page = page
        self.item = page.locator("[data-region=item]")
        self.actions = page.locator("[data-region=actions]")
        self.rows = page.locator("[data-region=list] li")
        self.dialog = page.get_by_role("dialog")
        self.latest = page.locator("[data-region=recent] button").first

    def find(self, words, count=1):
        with_words = self.page.get_by_role("searchbox", name="Search")
        with_words.fill(words)
        expect(self.item.locator(".origin")).to_contain_text(words)
        expect(self.rows).to_have_count(count)
        with_words.press("Enter")

    def press(self, key):
        expect(self.page.locator("[data-region=actions][inert], footer[inert]")).to_have_count(0)
        self.page.keyboard.press(key)

    def click(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    def field(self, name, within=None):
        return (within or self.item).get_by_role("textbox", name=name, exact=True)

    def confirm(self, *differences):
        for text in differences:
            expect(self.dialog).to_contain_text(text)
        expect(self.dialog).to_be_visible()
        self.press("Control+Enter")

    def expect_done(self, outcome="Done"):
        expect(self.latest.locator(".outcome")).to_have_text(outcome)

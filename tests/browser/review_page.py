"""The reviewer console's server, and its page as a reviewer uses it."""

import contextlib
import json
import os
import subprocess
import sys
from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.browser.studio import Studio
from tests.services.postgres import free_port

STEPGRAPH = [sys.executable, "-m", "stepgraph_studio"]


class Console(Studio):
    """The real `stepgraph review`, in a process of its own."""

    def __init__(self, project, db, port=None, env=None, options=(), log=None):
        self._options, self._log = options, log
        super().__init__(project, db, port or (free_port() if options else None), env)

    def start(self):
        command = [*STEPGRAPH, "review", str(self.project), "--db", str(self.db), "--no-browser"]
        command += ["--port", str(self.port or 0), *self._options]
        with open(self._log, "a") if self._log else contextlib.nullcontext() as log:
            self.process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=log, text=True, env=os.environ | self.env
            )
        self.url = self.process.stdout.readline().strip()
        assert self.url, self._log and self._log.read_text()
        self.port = self.port or urlsplit(self.url).port
        self.origin = f"http://127.0.0.1:{self.port}"

    def reviewers(self, *arguments):
        command = [*STEPGRAPH, "reviewers", "--db", str(self.db), "--port", str(self.port)]
        return subprocess.check_output([*command, *arguments], text=True).strip()


def speak(page, path, action):
    """The reply on a new websocket of the page's own server, or `None` if it is just closed."""
    script = """([path, message]) => new Promise((done) => {
        const socket = new WebSocket(location.origin.replace("http", "ws") + path);
        socket.onopen = () => socket.send(message);
        socket.onmessage = ({ data }) => done(JSON.parse(data));
        socket.onclose = () => done(null);
    })"""
    return page.evaluate(script, [path, json.dumps({"action": action})])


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

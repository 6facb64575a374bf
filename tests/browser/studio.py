"""Starting a studio and a browser, for the tests, the benchmarks and the screenshots."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlencode, urlsplit

SAMPLES = Path(__file__).parents[2] / "sample_graphs"
NO_CHROMIUM = (
    "No Chromium was found. Put chromium or google-chrome on PATH, set STEPGRAPH_CHROMIUM to its "
    "path, or run: playwright install chromium"
)


def find_chromium(playwright):
    names = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
    places = (os.environ.get("STEPGRAPH_CHROMIUM"), *names, playwright.chromium.executable_path)
    return next((found for place in places if place and (found := shutil.which(place))), None)


class Studio:
    """The real `stepgraph` command, in a process of its own."""

    def __init__(self, project, db, port=None, env=None):
        self.project, self.db, self.port, self.env = Path(project), db, port, env or {}
        self._folder = self.project.parent if "://" in str(db) else Path(db).parent
        self.start()

    def start(self):
        command = [sys.executable, "-c", "from stepgraph_studio.cli import main; main()"]
        command += [str(self.project), "--db", str(self.db), "--no-browser"]
        # Port 0 is any free one, which keeps clear of the ports that a real studio would take.
        command += ["--port", str(self.port or 0)]
        env = {k: v for k, v in os.environ.items() if k != "STEPGRAPH_MODEL"} | self.env
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, cwd=self._folder, env=env
        )
        self.url = self.process.stdout.readline().strip()
        if not self.url.startswith("http://"):
            self.stop()
            raise RuntimeError(f"The studio printed {self.url!r}, and not its address.")
        self.port = urlsplit(self.url).port
        self.origin = f"http://127.0.0.1:{self.port}"

    def link(self, **place):
        return f"{self.url}&{urlencode(place)}"

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(20)
        finally:
            self.process.kill()
            self.process.stdout.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

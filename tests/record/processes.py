import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def start(code, *arguments):
    """Python running `code` in a process of its own, with pipes to and from it."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def run(code, given=b""):
    with start(code) as process:
        output, _ = process.communicate(given)
    assert process.returncode == 0
    return output

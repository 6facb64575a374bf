"""The real `stepgraph` command."""

import subprocess
import sys

COMMAND = [sys.executable, "-P", "-m", "stepgraph_studio"]


def stepgraph(folder, *arguments, status=0, **options):
    line = [*COMMAND, *map(str, arguments)]
    done = subprocess.run(line, cwd=folder, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == status, done.stderr
    return done

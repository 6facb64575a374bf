"""Commands from launch to exit, at a usual size and at ten times that."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks._sized import CASES, Case, write_project


def commands(case: Case) -> dict[str, list[str]]:
    thread = ["--thread", "t"]
    return {
        "`run`": ["run", case.graph, "--input", case.input, *thread],
        "`history`": ["history", "--json", *thread],
        "`check`": ["check", case.graph, *thread],
        "`draw`": ["draw", case.graph, "-o", "out.svg"],
        **{f"`export` {s}": ["export", "-o", f"out{s}", *thread] for s in (".db", ".json")},
        "`import`": ["import", "out.db", "--db", "other.db"],
        "`inbox`": ["inbox"],
    }


def seconds(arguments: list[str], folder: str) -> str:
    started = time.perf_counter()
    command = [sys.executable, "-m", "stepgraph_studio", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode and not (arguments[0] == "check" and done.returncode == 1):
        raise SystemExit(done.stderr)
    return f"{time.perf_counter() - started:.2f}"


def main(runtime: str = "stepgraph", only: str = "") -> None:
    names = commands(CASES[0])
    print(f"| Seconds | {' | '.join(names)} |\n|---|{'--:|' * len(names)}")
    for case in (case for case in CASES if only in case.title):
        with tempfile.TemporaryDirectory() as folder:
            write_project(Path(folder), case, runtime)
            cells = [seconds(arguments, folder) for arguments in commands(case).values()]
        print(f"| {case.title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

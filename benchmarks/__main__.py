"""Runs every benchmark, or those named, each in a process of its own."""

import pkgutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent


def main(names: list[str]) -> int:
    known = [module.name for module in pkgutil.iter_modules([str(ROOT)]) if module.name[0] != "_"]
    failed = False
    for name in names or known:
        print(f"\n## {name}\n", flush=True)
        command = [sys.executable, "-m", f"benchmarks.{name}"]
        failed |= subprocess.run(command, cwd=ROOT.parent, check=False).returncode != 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

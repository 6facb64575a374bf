"""`python -m stepgraph_studio`, the same as the `stepgraph` command."""

from stepgraph_studio.cli import main

main()

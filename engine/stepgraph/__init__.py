"""Stepgraph."""

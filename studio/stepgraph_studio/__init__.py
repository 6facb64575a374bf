"""The Stepgraph studio: command line, workers, analysis and pages."""

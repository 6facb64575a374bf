"""Lessons: their format, playing their cards in a workspace, and checking a learner's run."""

"""Running a graph: the superstep core, its drivers, questions, edits and streams."""

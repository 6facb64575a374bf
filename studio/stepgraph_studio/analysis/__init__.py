"""Questions about a record, as pure functions. Nothing here writes, or runs users' code."""

"""The only process in which users' code runs. Start at `server`."""

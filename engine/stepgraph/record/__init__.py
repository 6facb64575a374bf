"""What happened: threads, checkpoints, tasks and values, and the database that holds them.

Start at `store.Record`. It hands out a `History` to read one thread and a `Journal` to add to it.
"""

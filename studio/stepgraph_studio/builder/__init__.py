"""Building graphs by editing their Python files, which are the only source.

`reading` finds a file's graphs without running it. `nodes`, `edges`, `routers`, `state` and
`functions` hold the edits, each a function of a `Draft`. A `Document` saves them, and undoes them.
"""

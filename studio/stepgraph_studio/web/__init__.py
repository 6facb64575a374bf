"""The studio in a browser: the server and its guard, the pages, the views and the debugger."""

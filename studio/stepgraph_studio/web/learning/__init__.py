"""The debugger with a lesson beside it."""

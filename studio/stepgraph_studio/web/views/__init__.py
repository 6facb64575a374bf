"""The record as HTML. Views need no server, no workspace and no Streamlit: only a `Scene`."""

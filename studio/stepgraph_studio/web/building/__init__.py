"""The Build page's side of its websocket."""

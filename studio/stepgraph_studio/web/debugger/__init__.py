"""The live debugger's server side: one `Session` for each open page, fed over a websocket."""

"""Ready-made parts for chat graphs. These modules import LangChain, so they load only when used."""

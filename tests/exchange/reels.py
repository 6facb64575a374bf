"""Looking inside an exported player."""

import base64
import functools
import gzip
import json
import re

_REEL = re.compile(rb'(?<=id="reel">)[^<]*')


def texts_of(table):
    @functools.cache
    def text(number):
        if isinstance(parts := table[number], str):
            return parts
        return "".join(text(number + part if part < 0 else part) for part in parts)

    return [text(number) for number in range(len(table))]


def unpacked(html):
    """The file with its reel uncompressed, and then every text that the reel can make."""
    reel = gzip.decompress(base64.b64decode(_REEL.search(html)[0]))
    texts = "\n".join(texts_of(json.loads(reel)["fragments"]))
    return _REEL.sub(b"", html) + reel + texts.encode(errors="replace")

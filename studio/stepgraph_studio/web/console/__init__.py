"""The reviewer console: in the studio as the Review page, and alone under `stepgraph review`."""

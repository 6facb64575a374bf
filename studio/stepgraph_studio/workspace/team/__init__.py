"""Runs on other hosts: orders are rows of the record, and Celery's messages only say which.

A studio's `Remote` places an order and follows its row. A `Crew` is one `stepgraph worker`, whose
`Slot`s each hand orders to a local worker process, just as a studio without a broker does.
"""

import contextlib
import json
import random

import pytest

from stepgraph.record.store import Record
from stepgraph.runtime.interface import Request
from stepgraph.testing import load
from stepgraph_studio.exchange import Omit
from stepgraph_studio.web.player.fragments import Fragments
from stepgraph_studio.web.player.page import as_html
from stepgraph_studio.workspace.worker.runtimes import make_runner
from tests.exchange.growing import record_thread
from tests.exchange.projects import SAMPLES
from tests.exchange.reels import texts_of, unpacked
from tests.exchange.test_export import leaked


@pytest.mark.parametrize("name", json.loads((SAMPLES / "langgraph.json").read_text())["graphs"])
def test_a_sample_is_under_300_kb(record, name, monkeypatch):
    monkeypatch.delenv("STEPGRAPH_MODEL", raising=False)
    sample = load(SAMPLES / f"{name}.py")
    runner = make_runner(sample.graph, record, name, None)
    for thread, example in sample.EXAMPLES.items():
        runner.start(Request(thread=thread), example)
        assert record.thread(thread).status != "failed"
        assert len(as_html(record, thread, Omit())) < 300_000


def test_it_grows_with_what_changed_and_not_with_steps_times_state(tmp_path):
    def size(steps, document):
        record_thread(file := tmp_path / f"{steps}-{document}.db", steps, document)
        with contextlib.closing(Record(file)) as record:
            return len(as_html(record, "t", Omit()))

    short, long, longer = size(40, 0), size(160, 0), size(280, 0)
    assert longer - long < 1.15 * (long - short) < 120 * 600  # Though the list is ever longer.
    assert size(160, 100_000) - long < 2 * 100_000


def test_without_source_it_holds_no_code_or_path(project, record):
    traces = [b"ValueError</span>", leaked(project).file.name.encode()]
    whole, less = (unpacked(as_html(record, "t", Omit(source=omit))) for omit in (False, True))
    assert [(trace in whole, trace in less) for trace in traces] == [(True, False)] * 2


def test_fragments_give_back_the_texts_that_were_put():
    chance, fragments = random.Random(1), Fragments()
    words = ["", ".", "\n", "a", "é\ud800", "word " * 200, "&lt;@1>", "\r"]
    texts = ["".join(chance.choices(words, k=chance.randrange(300))) for _ in range(60)]
    numbers = [fragments.put(text) for text in texts]
    outer = fragments.put(f"before{fragments.hold(texts[0])}after")
    made = texts_of(fragments.table)
    assert [made[number] for number in numbers] == texts
    assert made[outer] == f"before\n{texts[0]}after"

"""A thread read key by key instead of step by step."""

import weakref
from collections.abc import Sequence

from stepgraph.record.models import Ref
from stepgraph.record.series import states
from stepgraph_studio.analysis.timeline import Step, Timeline

_known: weakref.WeakKeyDictionary[Timeline, dict[int, dict[str, Ref]]] = weakref.WeakKeyDictionary()


def states_of(timeline: Timeline, steps: Sequence[Step]) -> list[dict[str, Ref]]:
    """Each step's `History.refs`, read in bulk and only once."""
    known = _known.setdefault(timeline, {})
    missing = [step.checkpoint for step in steps if step.checkpoint.n not in known]
    found = states(timeline.history, [checkpoint.state for checkpoint in missing])
    known.update(zip((checkpoint.n for checkpoint in missing), found, strict=True))
    return [known[step.checkpoint.n] for step in steps]

from stepgraph import START
from stepgraph_studio.analysis.routes import Route, absence, decisions, not_run


def decided(bench, graph, given, position):
    trail = bench.trail(bench.run(graph, given))
    (decision,) = decisions(trail.timeline, trail.steps[position], bench.shape(graph))
    reads = {key: trail.timeline.history.inert(ref) for key, ref in decision.reads.items()}
    return decision, reads


def test_a_router_gives_its_label_its_target_and_the_values_that_it_read(bench):
    decision, reads = decided(bench, "loop", {"n": 0, "limit": 2}, 1)
    assert (decision.node, decision.router) == ("tick", "is_done")
    assert decision.taken == [Route("again", "tick")]
    assert decision.passed == [Route("enough", "report")]
    assert reads == {"n": 1, "limit": 2}
    lines = decision.source.text.splitlines()
    assert [lines[number - 1].strip() for number in decision.lines] == ['return "again"']


def test_a_command_shows_the_state_from_before_its_own_update(bench):
    decision, reads = decided(bench, "commanding", {"n": 9}, 1)
    assert (decision.router, reads) == ("", {"n": 9})
    assert [route.target for route in decision.taken] == ["high"]
    assert [route.target for route in decision.passed] == ["low"]


def test_sends_are_counted(bench):
    decision, reads = decided(bench, "fanning", {"n": 3}, 0)
    assert (decision.node, reads) == (START, {"n": 3})
    assert [(route.target, route.sends) for route in decision.taken] == [("square", 3)]


def test_a_router_that_sends_nothing_is_still_shown(bench):
    decision, _ = decided(bench, "fanning", {"n": 0}, 0)
    assert (decision.taken, [route.target for route in decision.passed]) == ([], ["square"])


def test_a_node_that_did_not_run_names_the_route_not_taken_or_the_node_before_it(bench):
    trail, shape = bench.trail(bench.run("loop", {"n": 0, "limit": 3})), bench.shape("loop")
    assert not_run(trail, 2, shape) == ["report", "file"]
    report, file = (absence(trail, 2, shape, node) for node in ("report", "file"))
    assert (report.kind, report.position, report.decision.router) == ("passed", 2, "is_done")
    assert (file.kind, file.behind) == ("behind", ("report",))
    assert not_run(trail, 4, shape) == []


def test_a_join_says_whom_it_waits_for(bench):
    trail = bench.trail(bench.run("joining", {}))
    merge = absence(trail, 1, bench.shape("joining"), "merge")
    assert merge.kind == "join"
    assert set(merge.waiting.needs) - set(merge.waiting.seen) == {"slower"}

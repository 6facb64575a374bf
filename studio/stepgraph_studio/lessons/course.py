"""A learner's way through one lesson: the card they are on, their guesses, and their task."""

from collections.abc import Iterator
from dataclasses import dataclass

from stepgraph_studio.analysis.trail import Trail
from stepgraph_studio.lessons.facts import Expression, Verdict, facts_of, is_right, judge, spoken
from stepgraph_studio.lessons.format import Card
from stepgraph_studio.lessons.library import Desk
from stepgraph_studio.lessons.playing import Take


@dataclass(slots=True, frozen=True)
class Spot:
    """Where a card left its run."""

    checkpoint: int | None = None
    """`None` until the run has begun."""
    position: int | None = None
    actual: str = ""
    """The answer to its prediction, from the record."""


class Course:
    """`go`, `guess` and `play` only begin their work. `advance` carries it on."""

    def __init__(self, desk: Desk) -> None:
        self.desk, self.cards = desk, desk.lesson.cards
        self.index = 0
        self.guesses: dict[int, str] = {}
        self.spots: dict[int, Spot] = {}
        """By card, of those that have been played."""
        self._takes: dict[int, Take] = {}
        self._work: Iterator[None] | None = None
        self.go(0)

    @property
    def card(self) -> Card:
        return self.cards[self.index]

    @property
    def take(self) -> Take:
        return self._takes.get(self.card.begins) or self._new_take()

    @property
    def is_busy(self) -> bool:
        return self._work is not None

    @property
    def spot(self) -> Spot:
        """Where the debugger belongs. A card that waits stays where the one before it left off."""
        played = (n for n in range(self.index, self.card.begins - 1, -1) if n in self.spots)
        return next((self.spots[n] for n in played), Spot())

    def go(self, index: int) -> None:
        self.index = max(0, min(index, len(self.cards) - 1))
        self._work = self._play_to(self.index - self.card.waits)

    def guess(self, text: str) -> None:
        self.guesses.setdefault(self.index, text)
        self._work = self._play_to(self.index)

    def play(self) -> None:
        """Plays a card that waits, or plays one again on a new run."""
        if self.index in self.spots or self.card.is_task:
            self._new_take()
        self._work = self._play_to(self.index)

    def advance(self) -> bool:
        """Says whether the work has just come to its end."""
        work, self._work = self._work, None  # So that it is over if it raises.
        if work is None:
            return False
        for _ in work:
            self._work = work
            return False
        return True

    def is_guessed(self, index: int) -> bool | None:
        """Whether a card's guess was right, once that is known."""
        if index not in self.guesses or index not in self.spots:
            return None
        return is_right(self.guesses[index], self.spots[index].actual)

    def cues(self) -> dict[int, int]:
        """By position on the timeline, the card that tells of that step of this run."""
        if self.is_busy or self.card.is_task or self.take.is_diverted():
            return {}
        run = [n for n, card in enumerate(self.cards) if card.begins == self.card.begins]
        if any(self.cards[n].cue.back is not None for n in run):
            return {}  # Positions repeat from branch to branch.
        cues = {}
        for n in reversed(run):
            at = self.spots[n].position if n in self.spots else self.cards[n].cue.step
            if isinstance(at, int) and not self.cards[n].is_task:
                cues[at] = n
        return cues | ({} if self.spot.position is None else {self.spot.position: self.index})

    def follow(self, index: int) -> None:
        """Turns to the card of a step that the learner has reached in the debugger."""
        self.index = index
        self._work = self._play_to(index)

    def adopt(self, thread: str) -> None:
        """The cards go on with a run that the learner has started in the debugger."""
        if not (self.is_busy or self.card.is_task or thread == self.take.thread):
            self._new_take().thread = thread

    def check(self, trail: Trail) -> list[Verdict]:
        """Judges a run by the task on this card, and marks the lesson done if it passes."""
        facts = facts_of(trail)
        verdicts = judge(self.card.cue.check, facts)
        if self.card.cue.code and facts.edits:
            verdicts.append(Verdict("The code does it, with no edit of the state", False))
        is_last = not any(card.is_task for card in self.cards[self.index + 1 :])
        if is_last and all(verdict.holds for verdict in verdicts):
            self.desk.mark_done()
        return verdicts

    def _new_take(self) -> Take:
        begins = self.card.begins
        self.spots = {n: spot for n, spot in self.spots.items() if self.cards[n].begins != begins}
        self._takes[begins] = Take(self.desk, self.cards[begins])
        return self._takes[begins]

    def _play_to(self, last: int) -> Iterator[None]:
        if self.index not in self.spots and self.take.is_diverted():
            self._new_take()
        take = self.take
        yield from take.wait_loaded()
        for n in range(self.card.begins, last + 1):
            if n not in self.spots:
                yield from take.play(self.cards[n].cue)
                self.spots[n] = self._spot_of(take, n)

    def _spot_of(self, take: Take, index: int) -> Spot:
        cue = self.cards[index].cue
        if not take.thread:
            return Spot()
        if not cue.moves and index - 1 in self.spots:
            before = self.spots[index - 1]
            return Spot(before.checkpoint, before.position)
        trail = take.trail()
        last = len(trail.steps) - 1
        position = min(cue.step, last) if isinstance(cue.step, int) else last
        value = Expression(cue.predict).value(facts_of(trail, position)) if cue.predict else ""
        actual = "end" if cue.predict.strip() == "next" and not value else spoken(value)
        return Spot(trail.steps[position].checkpoint.n, position, actual)

"""Sharing the open nodes among threads, and stopping on time.

Each thread takes a node and a copy of the board, works on them for a few milliseconds, and
hands both back. Kernels therefore share nothing that changes, and a thread can be cancelled at any
moment: the node that it holds still counts as open.
"""

import math
import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from linalg.compiled import Floats
from selection.constraints import State
from selection.exact.incumbents import Board, merge_boards, offer_subset
from selection.exact.nodes import Node
from selection.exact.worker import Worker
from selection.local_search import LocalSearch
from selection.problem import Problem
from selection.refits import Judge
from selection.scoring import score_of
from selection.stepwise import Step, forward_steps

_SMALL = 100  # columns: up to here a visit is short, and a proof is likely
_SOLO_SECONDS = 0.002  # less work than this does not repay a thread
_SLICE_SECONDS = 0.012
_QUANTUM_SECONDS = 0.001  # a walk by groups lasts some dozens of these
_PAST_THE_BEST = 10  # steps of forward selection, when one model is wanted
_PATIENCE_SECONDS = 0.05  # before local search joins in
_GRACE_SECONDS = 0.2  # past the time limit, for forward selection to reach every size
_JOIN_SECONDS = 0.1
_MOST_SORTED = 2000  # open nodes, past which the last in is the first out
_REPORT_SECONDS = 0.1


class Progress(NamedTuple):
    elapsed: float  # seconds
    evaluated: int
    gap: float  # the largest fraction by which a best SSR might still fall


class Scheduler:
    """`starts` are subsets for local search to begin from, beside forward selection's."""

    def __init__(
        self, problem: Problem, board: Board, roots: list[Node], prune: bool, by_groups: bool
    ) -> None:
        self.problem, self.board, self.prune, self.by_groups = problem, board, prune, by_groups
        self.waiting = roots
        self.sizes = range(min(root.low for root in roots), len(board.top))
        self.in_hand: dict[int, Node] = {}
        self.evaluated = 0
        self.starts: list[State] = []
        self.path: list[Step] = []  # forward selection's, if the search lasts long enough
        self.interrupted = self.stopped = False
        self.local: LocalSearch | None = None
        self.proposals: Iterator[State | None] | None = None
        self.error: BaseException | None = None
        self.changed = threading.Condition()
        self.start = time.perf_counter()

    @property
    def finished(self) -> bool:
        return not (self.waiting or self.in_hand)

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self.start

    def run(
        self, threads: int, time_limit: float, progress: Callable[[Progress], object] | None
    ) -> None:
        first = Worker(self.problem, self.prune, self.by_groups)
        workers: dict[threading.Thread, Worker] = {}
        try:
            for state in self.starts:
                offer_subset(first.judge, self.board, state)
            deadline = self.elapsed + _SOLO_SECONDS
            while self.problem.width <= _SMALL and self.waiting and self.elapsed < deadline:
                self.in_hand[0] = self.waiting[-1]
                self.waiting.pop()
                self.waiting += first.visit(self.in_hand[0], self.board, _SOLO_SECONDS)
                del self.in_hand[0]
            self.evaluated, first.evaluated = first.evaluated, 0
            if not self.finished:
                if self.by_groups or self.problem.width > _SMALL:
                    self._start_local_search(time_limit)
                for number in range(threads):
                    own = Worker(self.problem, self.prune, self.by_groups) if number else first
                    thread = threading.Thread(target=self._work, args=(number, own), daemon=True)
                    thread.start()
                    workers[thread] = own
                self._supervise(time_limit, progress)
        except KeyboardInterrupt:
            self.interrupted = True
        finally:
            with self.changed:
                self.stopped = True
                self.changed.notify_all()
            for own in workers.values():
                own.cancel()
            for thread in workers:
                thread.join(_JOIN_SECONDS / len(workers))
        if self.error:
            raise self.error
        if not self.finished and self.local:
            self._polish(self.local)
        if progress and not self.interrupted:
            progress(self.progress())

    def progress(self) -> Progress:
        with self.changed:
            return Progress(self.elapsed, self.evaluated, self.gap())

    def open_bounds(self) -> Floats:
        """For each size, the least score that a subset not yet ruled out can have."""
        bounds, full = np.full(len(self.board.top), np.inf), self.problem.full_model[1] * (1 - 1e-12)
        for node in (*self.waiting, *self.in_hand.values()):
            sizes = bounds[node.low : node.high + 1]
            floor = score_of(self.board.scoring, max(node.ssr, full), 0)
            np.minimum(sizes, max(node.score, floor), out=sizes)
        return bounds

    def gap(self) -> float:
        if self.finished:
            return 0.0
        best, bounds = self.board.entries.score[:, 0], self.open_bounds()
        at_stake = bounds < best
        return float(np.max(1 - bounds[at_stake] / np.broadcast_to(best, bounds.shape)[at_stake], initial=0.0))

    def _supervise(self, time_limit: float, progress: Callable[[Progress], object] | None) -> None:
        if not self.path and not self._wait(min(time_limit, _PATIENCE_SECONDS)):
            self._start_local_search(time_limit)
        while not self._wait(min(time_limit - self.elapsed, _REPORT_SECONDS)):
            if self.elapsed >= time_limit:
                return
            if progress:
                progress(self.progress())

    def _wait(self, seconds: float) -> bool:
        with self.changed:
            return self.changed.wait_for(lambda: self.finished or self.stopped, seconds)

    def _start_local_search(self, time_limit: float) -> None:
        problem, board = self.problem, self.board
        scores: list[float] = []
        for step in forward_steps(problem, self.sizes[-1], board.scoring):
            self.path.append(step)
            scores.append(score_of(board.scoring, step.ssr, step.rank) if len(step.groups) in self.sizes else np.inf)
            if self.finished or self.elapsed > time_limit + _GRACE_SECONDS:
                return
            if not board.by_size and len(scores) > np.argmin(scores) + _PAST_THE_BEST and min(scores) < np.inf:
                break
        steps = [s for s, score in zip(self.path, scores, strict=True) if score < np.inf and (board.by_size or score == min(scores))]
        if self.prune and (starts := self.starts + [problem.state_of(step.groups) for step in steps]):
            self.local = LocalSearch(problem, board.scoring, self.sizes, board.by_size, starts)
            persist = self.by_groups or (problem.width > _SMALL and time_limit < math.inf)
            proposals = self.local.run(persist)
            if self.by_groups and len(starts) <= 2:  # a walk by groups needs a good start
                self._offer_all(proposals, self.problem.new_judge(), time_limit - self.elapsed, 1)
            self.proposals = proposals

    def _offer_all(self, proposals: Iterator[State | None], judge: Judge, seconds: float, most: float = math.inf) -> bool:
        """Put what local search finds on the board, for a while. Returns whether there is more."""
        deadline = time.perf_counter() + seconds
        for state in proposals:
            if state is not None:
                with self.changed:
                    board = self.board.duplicate()
                offer_subset(judge, board, state)
                with self.changed:
                    if not judge.basis.cancelled[0]:
                        merge_boards(self.board, board)
                most -= 1
            if time.perf_counter() > deadline or judge.basis.cancelled[0] or most <= 0:
                return True
        return False

    def _polish(self, local: LocalSearch) -> None:
        """See to it that no one move improves the answer, and no one addition the next size's."""
        board, judge = self.board, self.problem.new_judge()
        local = local.afresh()
        if len(self.sizes) == 1 or not board.by_size:
            if board.entries[-1, 0].score < np.inf:
                self._offer_all(local.polish(board.members[-1, 0].copy()), judge, _GRACE_SECONDS)
            return
        deadline = time.perf_counter() + _GRACE_SECONDS
        for size in self.sizes[1:]:
            if board.entries[size - 1, 0].score < np.inf and time.perf_counter() < deadline:
                for score, state in local.additions(board.members[size - 1, 0]):
                    if score >= board.entries[size, 0].score * (1 - 1e-9):
                        break
                    offer_subset(judge, board, state)

    def _work(self, number: int, worker: Worker) -> None:
        try:
            while self._search_locally(number, worker) and (taken := self._take(number)):
                nodes, board = [taken[0]], taken[1]
                deadline = time.perf_counter() + _SLICE_SECONDS
                while nodes and time.perf_counter() < deadline:
                    nodes += worker.visit(nodes.pop(), board, self._budget)
                self._hand_back(number, nodes, board, worker)
        except BaseException as error:  # raised again in the caller's thread
            with self.changed:
                self.error, self.stopped = error, True
                self.changed.notify_all()

    @property
    def _budget(self) -> float:
        """For a walk: long enough that anchoring what it leaves open costs little."""
        scale = max(1.0, self.problem.columns.dimension / _SMALL) ** 2
        return _QUANTUM_SECONDS * scale if self.by_groups else _SLICE_SECONDS * scale

    def _search_locally(self, number: int, worker: Worker) -> bool:
        """Let the first thread spend most of its time on local search, while there is any."""
        seconds = 8 * self._budget
        if number == 0 and self.proposals and not self._offer_all(self.proposals, worker.judge, seconds):
            self.proposals = None
        return not self.stopped

    def _take(self, number: int) -> tuple[Node, Board] | None:
        with self.changed:
            self.changed.wait_for(lambda: self.waiting or self.finished or self.stopped)
            if self.finished or self.stopped:
                return None
            place = -1
            if self.by_groups and len(self.waiting) < _MOST_SORTED:  # the gap shrinks soonest so
                place = -1 - int(np.argmin([node.score for node in reversed(self.waiting)]))
            self.in_hand[number] = self.waiting.pop(place)
            return self.in_hand[number], self.board.duplicate()

    def _hand_back(self, number: int, nodes: list[Node], board: Board, worker: Worker) -> None:
        with self.changed:
            if not self.stopped:
                merge_boards(self.board, board)
                self.waiting += nodes
                del self.in_hand[number]
                self.evaluated, worker.evaluated = self.evaluated + worker.evaluated, 0
                self.changed.notify_all()

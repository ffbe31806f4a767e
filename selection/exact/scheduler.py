"""Sharing the open nodes among threads, and stopping on time.

Each thread takes a node and a copy of the board, works on them for a few milliseconds, and
hands both back. Kernels therefore share nothing that changes, and a thread can be cancelled at any
moment: the node that it holds still counts as open.
"""

import math
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from linalg.compiled import Floats
from selection.exact.incumbents import Board, merge_boards, offer_subset
from selection.exact.nodes import Node
from selection.exact.scout import GRACE_SECONDS, Scout
from selection.exact.worker import Worker
from selection.problem import Problem
from selection.scoring import score_of

_SMALL = 100  # columns: up to here a visit is short, and a proof is likely
_SOLO_SECONDS = 0.002  # less work than this does not repay a thread
_SLICE_SECONDS = 0.012
_QUANTUM_SECONDS = 0.001  # a walk by groups lasts some dozens of these
_PATIENCE_SECONDS = 0.05  # before local search joins in
_JOIN_SECONDS = 0.1
_MOST_SORTED = 2000  # open nodes, past which the last in is the first out
_REPORT_SECONDS = 0.1


class Progress(NamedTuple):
    elapsed: float  # seconds
    evaluated: int
    gap: float  # the largest fraction by which a best SSR might still fall


class Scheduler:
    def __init__(
        self, problem: Problem, board: Board, roots: list[Node], prune: bool, by_groups: bool
    ) -> None:
        self.problem, self.board, self.prune, self.by_groups = problem, board, prune, by_groups
        self.waiting = roots
        self.in_hand: dict[int, Node] = {}
        self.evaluated = 0
        self.interrupted = self.stopped = self.has_returned = False
        self.error: BaseException | None = None
        self.changed = threading.Condition()
        self.scout = Scout(problem, board, range(roots[-1].low, len(board.top)), self.changed)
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
            for state in self.scout.starts:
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
                    self._start_scout(time_limit)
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
        if not self.finished:
            self.scout.polish()
        if progress and not self.interrupted:
            progress(self.progress())

    def progress(self) -> Progress:
        with self.changed:
            return Progress(self.elapsed, self.evaluated, self.gap())

    def open_bounds(self) -> Floats:
        """For each size, the least score that a subset not yet ruled out can have."""
        bounds, full = (
            np.full(len(self.board.top), np.inf),
            self.problem.full_model[1] * (1 - 1e-12),
        )
        for node in (*self.waiting, *self.in_hand.values()):
            sizes = bounds[node.low : node.high + 1]
            floor = score_of(self.board.scoring, max(node.ssr, full), 0)
            np.minimum(sizes, max(node.score, floor), out=sizes)
        return bounds

    def gap(self) -> float:
        if self.finished:
            return 0.0
        best, bounds = self.board.entries.score[:, 0], self.open_bounds()
        best = np.broadcast_to(best, bounds.shape)
        return float(np.max(1 - bounds[bounds < best] / best[bounds < best], initial=0.0))

    def _supervise(self, time_limit: float, progress: Callable[[Progress], object] | None) -> None:
        if not self.scout.path and not self._wait(min(time_limit, _PATIENCE_SECONDS)):
            self._start_scout(time_limit)
        while not self._wait(min(time_limit - self.elapsed, _REPORT_SECONDS)):
            if self.elapsed >= time_limit:
                return
            if progress:
                progress(self.progress())

    def _wait(self, seconds: float) -> bool:
        with self.changed:
            return self.changed.wait_for(lambda: self.finished or self.stopped, seconds)

    def _start_scout(self, time_limit: float) -> None:
        def is_late() -> bool:
            return self.finished or self.elapsed > time_limit + GRACE_SECONDS

        persist = self.by_groups or not self.problem.constraints.plain
        persist |= self.problem.width > _SMALL and time_limit < math.inf
        self.scout.set_out(is_late, persist and self.prune)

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
        if number == 0:
            # Inverting the root takes every core, and may be all that a proof needs.
            most = math.inf if self.has_returned else _PATIENCE_SECONDS
            self.scout.roam(worker.judge, min(8 * self._budget, most))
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
                self.has_returned = True
                self.evaluated, worker.evaluated = self.evaluated + worker.evaluated, 0
                self.changed.notify_all()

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
from selection.board import CEILING, SSR, Board, Judge, State, merge_boards, offer_subset
from selection.explorer import Explorer, Node
from selection.groups import IN
from selection.problem import Problem
from selection.stepwise import Step, forward_steps
from selection.swaps import improve

_SMALL = 100  # columns: up to here a visit is short, and a proof is likely
_SOLO_SECONDS = 0.002  # less work than this does not repay a thread
_SLICE_SECONDS = 0.012
_PATIENCE_SECONDS = 0.05  # before local search joins in
_GRACE_SECONDS = 0.2  # past the time limit, for forward selection to reach every size
_JOIN_SECONDS = 0.1
_REPORT_SECONDS = 0.1


class Progress(NamedTuple):
    elapsed: float  # seconds
    evaluated: int
    gap: float  # the largest fraction by which a best SSR might still fall


class Scheduler:
    def __init__(self, problem: Problem, board: Board, roots: list[Node], prune: bool) -> None:
        self.problem, self.board, self.prune = problem, board, prune
        self.waiting = roots
        self.in_hand: dict[int, Node] = {}
        self.evaluated = 0
        self.path: list[Step] = []  # forward selection's, if the search lasts long enough
        self.interrupted = self.stopped = False
        self.local_search: Iterator[None] | None = None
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
        explorer = Explorer(self.problem, self.prune)
        workers: dict[threading.Thread, Explorer] = {}
        try:
            deadline = self.elapsed + _SOLO_SECONDS
            while self.problem.width <= _SMALL and self.waiting and self.elapsed < deadline:
                self.in_hand[0] = self.waiting[-1]
                self.waiting.pop()
                self.waiting += explorer.visit(self.in_hand[0], self.board, _SOLO_SECONDS)
                del self.in_hand[0]
            self.evaluated, explorer.evaluated = explorer.evaluated, 0
            if not self.finished:
                for number in range(threads):
                    own = explorer if number == 0 else Explorer(self.problem, self.prune)
                    thread = threading.Thread(target=self._work, args=(number, own), daemon=True)
                    thread.start()
                    workers[thread] = own
                self._supervise(time_limit, progress, explorer)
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
        if progress and not self.interrupted:
            progress(self.progress())

    def progress(self) -> Progress:
        with self.changed:
            return Progress(self.elapsed, self.evaluated, self.gap())

    def open_bounds(self) -> Floats:
        """For each level, the least SSR that a subset not yet ruled out can have."""
        bounds = np.full(self.board.levels.shape[1], np.inf)
        for node in (*self.waiting, *self.in_hand.values()):
            levels = bounds[node.low : node.high + 1]
            np.minimum(levels, node.bound, out=levels)
        return bounds

    def gap(self) -> float:
        if self.finished:
            return 0.0
        best = (
            self.board.levels[CEILING] if self.board.by_criterion else self.board.entries[:, 0, SSR]
        )
        bounds = self.open_bounds()
        at_stake = bounds < best
        return float(np.max(1 - bounds[at_stake] / best[at_stake], initial=0.0))

    def _supervise(
        self, time_limit: float, progress: Callable[[Progress], object] | None, first: Explorer
    ) -> None:
        if self.problem.width <= _SMALL:
            self._wait(min(time_limit, _PATIENCE_SECONDS))
        if not self.finished:
            self._start_local_search(time_limit, first.judge)
        while not self._wait(min(time_limit - self.elapsed, _REPORT_SECONDS)):
            if self.elapsed >= time_limit:
                return
            if progress:
                progress(self.progress())

    def _wait(self, seconds: float) -> bool:
        with self.changed:
            return self.changed.wait_for(lambda: self.finished or self.stopped, seconds)

    def _start_local_search(self, time_limit: float, judge: Judge) -> None:
        for step in forward_steps(self.problem, self.board.max_size):
            self.path.append(step)
            if self.finished or self.elapsed > time_limit + _GRACE_SECONDS:
                return

        def propose(state: State, ssr: float) -> bool:
            groups = np.flatnonzero(state == IN).tolist()
            level = len(self.problem.columns_of(groups) if self.board.by_criterion else groups)
            ceilings = self.board.levels[CEILING]
            if level >= len(ceilings) or ssr >= ceilings[level] * (1 - 1e-9):
                return False
            with self.changed:
                before, board = ceilings[level], self.board.duplicate()
            offer_subset(judge, board, state)
            with self.changed:
                if not self.stopped:
                    merge_boards(self.board, board)
                return bool(ceilings[level] < before)

        if self.prune:
            persist = self.problem.width > _SMALL and time_limit < math.inf
            self.local_search = improve(self.problem, self.path, propose, self.board, persist)

    def _work(self, number: int, explorer: Explorer) -> None:
        try:
            while self._search_locally(number) and (taken := self._take(number)):
                nodes, board = [taken[0]], taken[1]
                deadline = time.perf_counter() + _SLICE_SECONDS
                while nodes and time.perf_counter() < deadline:
                    nodes += explorer.visit(nodes.pop(), board, self._budget)
                self._hand_back(number, nodes, board, explorer)
        except BaseException as error:  # raised again in the caller's thread
            with self.changed:
                self.error, self.stopped = error, True
                self.changed.notify_all()

    @property
    def _budget(self) -> float:
        """For a walk: long enough that anchoring what it leaves open costs little."""
        return _SLICE_SECONDS * max(1.0, self.problem.columns.dimension / _SMALL) ** 2

    def _search_locally(self, number: int) -> bool:
        """Let the first thread spend most of its time on local search, while there is any."""
        deadline = time.perf_counter() + 8 * self._budget
        while number == 0 and self.local_search and time.perf_counter() < deadline:
            if self.stopped or next(self.local_search, "done"):
                self.local_search = None
        return not self.stopped

    def _take(self, number: int) -> tuple[Node, Board] | None:
        with self.changed:
            self.changed.wait_for(lambda: self.waiting or self.finished or self.stopped)
            if self.finished or self.stopped:
                return None
            self.in_hand[number] = self.waiting.pop()
            return self.in_hand[number], self.board.duplicate()

    def _hand_back(self, number: int, nodes: list[Node], board: Board, explorer: Explorer) -> None:
        with self.changed:
            if not self.stopped:
                merge_boards(self.board, board)
                self.waiting += nodes
                del self.in_hand[number]
                self.evaluated, explorer.evaluated = self.evaluated + explorer.evaluated, 0
                self.changed.notify_all()

"""Good subsets for the board, from forward selection and local search, while the proof goes on."""

import math
import threading
import time
from collections.abc import Callable, Iterator

import numpy as np

from selection.constraints import State
from selection.exact.incumbents import Board, merge_boards, offer_subset
from selection.local_search import LocalSearch
from selection.problem import Problem
from selection.refits import Judge
from selection.scoring import score_of
from selection.stepwise import Step, forward_steps

GRACE_SECONDS = 0.2  # past the time limit, to reach every size, and again to polish the answer
_PAST_THE_BEST = 10  # steps of forward selection, when one model is wanted


class Scout:
    """`starts` are subsets to begin from, beside forward selection's. `lock` guards the board."""

    def __init__(
        self, problem: Problem, board: Board, sizes: range, lock: threading.Condition
    ) -> None:
        self.problem, self.board, self.sizes, self.lock = problem, board, sizes, lock
        self.starts: list[State] = []
        self.path: list[Step] = []  # forward selection's, if the search lasts long enough
        self.proposals: Iterator[State | None] = iter(())

    def set_out(self, is_late: Callable[[], bool], persist: bool) -> None:
        problem, board, scores = self.problem, self.board, list[float]()
        for step in forward_steps(problem, self.sizes[-1], board.scoring):
            self.path.append(step)
            is_wanted = len(step.groups) in self.sizes
            scores.append(score_of(board.scoring, step.ssr, step.rank) if is_wanted else math.inf)
            if is_late() or (
                not board.by_size
                and min(scores[:-_PAST_THE_BEST] or [math.inf]) < min(scores[-_PAST_THE_BEST:])
            ):
                break
        for step, score in zip(self.path, scores, strict=True):
            if score < math.inf and (board.by_size or score == min(scores)):
                self.starts.append(problem.state_of(step.groups))
        if self.starts and not is_late():
            self.proposals = self._new_search().run(persist)
            if len(self.starts) <= 2:  # one good subset spares the proof much
                self._offer(self.proposals, problem.new_judge(), GRACE_SECONDS, most=1)

    def roam(self, judge: Judge, seconds: float) -> None:
        self._offer(self.proposals, judge, seconds)

    def polish(self) -> None:
        """See to it that no one move improves the answer, and no one addition the next size's."""
        if not self.starts:
            return
        board, judge, search = self.board, self.problem.new_judge(), self._new_search()
        scores, deadline = board.entries.score[:, 0], time.perf_counter() + GRACE_SECONDS
        if len(self.sizes) == 1 or not board.by_size:
            best = board.members[-1, 0].copy() if scores[-1] < math.inf else self.starts[-1]
            self._offer(search.polish(best), judge, GRACE_SECONDS)
            return
        for size in self.sizes[1:]:
            if scores[size - 1] < math.inf and time.perf_counter() < deadline:
                for score, state in search.additions(board.members[size - 1, 0]):
                    if score >= scores[size] * (1 - 1e-9):
                        break
                    offer_subset(judge, board, state)

    def _new_search(self) -> LocalSearch:
        board = self.board
        return LocalSearch(self.problem, board.scoring, self.sizes, board.by_size, self.starts)

    def _offer(
        self, proposals: Iterator[State | None], judge: Judge, seconds: float, most: float = np.inf
    ) -> None:
        deadline = time.perf_counter() + seconds
        for state in proposals:
            if state is not None:
                with self.lock:
                    board, most = self.board.duplicate(), most - 1
                offer_subset(judge, board, state)
                with self.lock:
                    if not judge.basis.cancelled[0]:
                        merge_boards(self.board, board)
            if time.perf_counter() > deadline or judge.basis.cancelled[0] or not most:
                return

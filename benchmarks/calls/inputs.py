"""Shapes that are drawn from a seed, and the data that the calls are given."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse


class Shapes(NamedTuple):
    """The ranges of rows and of columns, for the small input and the large."""

    small: tuple[range, range]
    large: tuple[range, range]
    is_wide: bool = False  # then it is the columns that grow

    def draw(self, seed: int) -> list[tuple[int, int]]:
        """The small shape, a tenth of the large one, and the large one."""
        random = np.random.default_rng(seed)
        small, (rows, columns) = (
            [int(random.integers(span.start, span.stop)) for span in spans]
            for spans in (self.small, self.large)
        )
        tenth = (rows, columns // 10) if self.is_wide else (rows // 10, columns)
        return [(small[0], small[1]), tenth, (rows, columns)]


_FEW = range(30, 61), range(3, 6)
TALL = Shapes(_FEW, (range(100_000, 200_000), range(8, 25)))
MODEST = Shapes(_FEW, (range(10_000, 20_000), range(8, 16)))  # for a call or a peer that is slow
SHORT = Shapes(_FEW, (range(1000, 2000), range(5, 10)))  # for a peer that takes rows² of time
WIDE = Shapes((range(20, 50), range(100, 300)), (range(80, 200), range(8000, 14_000)), True)
LEVELS = Shapes((range(500, 2000), range(30, 80)), (range(40_000, 90_000), range(400, 900)))


class Inputs:
    """Data of one shape, in the form that each interface takes. Each is made when it is wanted."""

    formula = "y ~ x0 + x1 + x2 + group"

    def __init__(self, rows: int, columns: int, seed: int, folder: Path) -> None:
        self.rows, self.columns, self.seed = rows, columns, seed
        self.folder = folder / f"{rows}x{columns}"
        self.folder.mkdir(exist_ok=True)

    def _random(self, purpose: str) -> np.random.Generator:
        """A stream for each purpose, so that the data do not depend on which calls are run."""
        return np.random.default_rng([self.seed, *purpose.encode()])

    @cached_property
    def X(self) -> np.ndarray:
        return self._random("X").normal(size=(self.rows, self.columns))

    @cached_property
    def exog(self) -> np.ndarray:
        return np.column_stack([np.ones(self.rows), self.X])

    @cached_property
    def y(self) -> np.ndarray:
        return self.X[:, :3] @ [1, -0.5, 0.3] + self._random("y").normal(20, 1, self.rows)

    @cached_property
    def targets(self) -> np.ndarray:
        random = self._random("targets")
        slopes = random.normal(size=(self.columns, random.integers(150, 201)))
        return self.X @ slopes + random.normal(size=(self.rows, slopes.shape[1]))

    @cached_property
    def weights(self) -> np.ndarray:
        return self._random("weights").uniform(0.5, 2, self.rows)

    @cached_property
    def clusters(self) -> np.ndarray:
        return self._random("clusters").permutation(self.rows) % int(self.rows**0.5 + 3)

    @cached_property
    def one_hot(self) -> Any:
        """Three factors, whose levels make up the columns. Some levels are commoner than others."""
        return self._dummies([self.columns // 8, self.columns // 3], 3.0)

    @cached_property
    def even_one_hot(self) -> Any:
        """Two factors, whose levels are equally common."""
        return self._dummies([self.columns // 2], 1e9)

    def _dummies(self, cuts: list[int], evenness: float) -> Any:
        random, parts = self._random("one_hot"), []
        for levels in np.diff([0, *cuts, self.columns]):
            shares = random.dirichlet(np.full(levels, evenness))
            parts.append(
                sparse.eye_array(levels, format="csr")[random.choice(levels, self.rows, p=shares)]
            )
        return sparse.hstack(parts, format="csr")

    @cached_property
    def numbers(self) -> pd.DataFrame:
        return pd.DataFrame(self.X).add_prefix("x").assign(y=self.y)

    @cached_property
    def table(self) -> pd.DataFrame:
        names = np.array(["north", "south", "east", "west"])
        return self.numbers.assign(group=names[self._random("group").permutation(self.rows) % 4])

    @cached_property
    def panel(self) -> pd.DataFrame:
        other = self._random("other").permutation(self.clusters)
        return self.table.assign(unit=self.clusters, other=other)

    @cached_property
    def orders(self) -> pd.DataFrame:
        customers = self._random("orders").integers(self.rows // 10 + 3, size=self.rows)
        return self.days[["when", "group", "x0", "y"]].assign(name=[f"c-{n}" for n in customers])

    @cached_property
    def days(self) -> pd.DataFrame:
        return self._dated("D")

    @cached_property
    def times(self) -> pd.DataFrame:
        return self._dated("s")

    def _dated(self, resolution: str) -> pd.DataFrame:
        """The table with dates and gaps."""
        random = self._random("dated")
        when = pd.Timestamp("2015") + pd.to_timedelta(random.integers(3e8, size=self.rows), "s")
        gaps = random.random(self.table.shape) < 0.03
        return self.table.mask(gaps).assign(when=when.floor(resolution))

    def file(self, table: str = "table", suffix: str = "csv") -> str:
        """The path of one of these tables."""
        if not (path := self.folder / f"{table}.{suffix}").exists():
            if suffix == "parquet":
                getattr(self, table).to_parquet(path)
            else:
                rows = getattr(self, table)
                rounded = rows.round(dict.fromkeys(rows.select_dtypes(float), 4))
                rounded.to_csv(path, index=False, na_rep="NA")
        return str(path)


Entrant = Callable[[Inputs], Callable[[], Any]]  # makes, off the clock, the work that is timed


class Call(NamedTuple):
    name: str
    ours: Entrant
    peer: Entrant | None = None
    shapes: Shapes | None = TALL  # None if it has only the small input


def on_inputs(work: Callable[..., Any], *first: Any) -> Entrant:
    """An entrant with nothing to prepare."""
    return lambda data: lambda: work(*first, data)

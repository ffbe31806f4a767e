# Authors: (write your names here)
"""Boston house prices: linear regression and variable selection.

    python housing.py [TRAIN TEST]

`data` has one row for each census tract. Its columns are numbered from 0, and the last, 16,
is the price MEDV. A model is a tuple of slopes and then the intercept: (9.10, -34.66) is the
line 9.10 x - 34.66. Every fit uses the QR solver in linalg/, and every search selection/.
"""

import argparse
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

import linalg
import plots
import selection
from olskit import boston
from olskit.support.messages import series
from olskit.support.terminal import plain_messages

Model = tuple[float, ...]
Discovery = tuple[Model, float, list[int]]  # a model, its R² and its columns

TOWN, TRACT, ZN, RM, AGE, LSTAT, MEDV = 0, 1, 5, 9, 10, 15, 16
METHODS: dict[str, Callable[..., selection.SearchResult]] = {
    "exact": selection.best_subsets,
    "forward": selection.forward,
    "marginal": selection.marginal,
}
SHORTCUTS = {"forward": "forward selection", "marginal": "marginal selection"}
FIGURES = Path("figures")
K_LABEL = "K (number of variables)"
R2_LABEL = "R² (share of variance explained)"


# Task 1: one variable


def singleVariable(data: ArrayLike, x: int, y: int, names: Sequence[str] = ()) -> Model:
    """Plot column y against column x, fit a line, draw it, and return (slope, intercept)."""
    data = asTable(data, x, y)
    names = names or columnNames(data)
    slope, intercept = fitModel(data, [x], y)
    ends = np.array([data[:, x].min(), data[:, x].max()])
    figure = plots.fitted_line(
        data[:, x], data[:, y], ends, slope * ends + intercept,
        xlabel=boston.axis_label(names[x]), ylabel=boston.axis_label(names[y]),
        title=f"{names[y]} against {names[x]}", label=equation((slope, intercept), [names[x]]),
    )  # fmt: skip
    plots.save(figure, FIGURES / f"task1_column{y}_against_column{x}.png")
    return slope, intercept


def fitModel(data: np.ndarray, columns: list[int], y: int = -1) -> Model:
    """The least-squares model of column y. A variable that adds nothing gets slope 0."""
    intercept, *slopes = np.nan_to_num(linalg.ols(data[:, columns], data[:, y]).params).tolist()
    return *slopes, intercept


def task1(data: np.ndarray, names: list[str]) -> None:
    heading("Task 1: one variable at a time")
    slopes, fits = {}, {}
    for x in (RM, AGE, LSTAT):
        model = singleVariable(data, x, MEDV, names)
        slopes[x], fits[x] = model[0], score(model, data, [x])
        print(f"  MEDV = {equation(model, [names[x]]):<26} R² = {fits[x]:.6f}")
    first, second, third = sorted(fits, key=lambda x: -fits[x])
    trends = [f"{'rises' if slopes[x] > 0 else 'falls'} with {names[x]}" for x in slopes]
    answer(
        "How do the three variables compare?",
        f"The price {series(trends)}. The points lie closest to the line for {names[first]}, "
        f"which explains {fits[first]:.0%} of the price's variance. {names[second]} explains "
        f"{fits[second]:.0%}, and {names[third]} {fits[third]:.0%}.",
    )


# Task 2: R²


def computeR2(model: Sequence[float], xs: ArrayLike, ys: ArrayLike) -> float:
    """1 - Σ(y - prediction)² / Σ(y - mean of y)², for one variable or for rows of several.

    On rows that the model was not fitted to, this can be negative.
    """
    *slopes, intercept = model
    xs = linalg.as_matrix(xs)
    if xs.shape[1] != len(slopes):
        raise ValueError(f"the model has {len(slopes)} slopes, but xs has {xs.shape[1]} columns")
    ys = linalg.as_vector(ys, "ys", len(xs)).astype(float)
    predictions = xs @ np.array(slopes, dtype=float) + intercept
    residualSquares = np.sum((ys - predictions) ** 2)
    totalSquares = np.sum((ys - ys.mean()) ** 2)
    return float(1 - residualSquares / totalSquares) if np.ptp(ys) else np.nan


def score(model: Model, data: np.ndarray, columns: list[int]) -> float:
    return computeR2(model, data[:, columns], data[:, -1])


def task2(data: np.ndarray, names: list[str]) -> dict[int, float]:
    """Print each variable's R² alone, and return those by column, best first."""
    heading("Task 2: R² of each variable alone")
    alone = {x: score(fitModel(data, [x]), data, [x]) for x in range(MEDV)}
    alone = dict(sorted(alone.items(), key=lambda item: -item[1]))
    print("  column  variable        R²")
    for x, r2 in alone.items():
        print(f"  {x:>6}  {names[x]:<8}  {r2:.6f}")
    return alone


# Task 3: two variables


def bestPair(data: ArrayLike) -> Discovery:
    """Fit every pair of variables, and return the best."""
    data = asTable(data)
    variables = data.shape[1] - 1
    models = []
    for i in range(variables):
        for j in range(i + 1, variables):
            model = fitModel(data, [i, j])
            models.append((model, score(model, data, [i, j]), [i, j]))
    return max(models, key=lambda found: found[1])


def task3(data: np.ndarray, names: list[str], alone: dict[int, float]) -> None:
    heading("Task 3: the best two variables")
    model, r2, pair = bestPair(data)
    print(f"  Best pair, columns {pair}: MEDV = {equation(model, [names[x] for x in pair])}")
    for columns in (pair, [ZN, RM, AGE], list(range(MEDV))):
        label = "all variables" if len(columns) == MEDV else listed(columns, names)
        print(f"  {label:<20} R² = {score(fitModel(data, columns), data, columns):.6f}")

    topTwo = list(alone)[:2]
    overlap = np.corrcoef(data[:, pair].T)[0, 1]
    answer(
        "How does the best pair compare with single variables, and did task 2 predict it?",
        f"{listed(pair, names)} reach R² = {r2:.3f}, which is {r2 - alone[topTwo[0]]:.3f} above "
        f"the best single variable, {names[topTwo[0]]} ({alone[topTwo[0]]:.3f}). Task 2 "
        f"{'did' if sorted(topTwo) == pair else 'did not'} predict the pair: its top two were "
        f"{listed(topTwo, names)}. It cannot predict the pair's R², because the separate values "
        f"add up to {alone[pair[0]] + alone[pair[1]]:.3f}, and they add only for uncorrelated "
        f"variables; these two have correlation {overlap:.2f}.",
    )


# Task 4: K variables


def discoverModel(data: ArrayLike, K: int, method: str = "exact") -> Discovery:
    """The best model with K variables, as (model, R², columns).

    `method` may also be one of the two shortcuts, "forward" or "marginal".
    """
    # Method: branch and bound. Dropping a variable can never raise R², so the R² of a set of
    # variables caps that of all its subsets. The search splits the subsets on one variable at
    # a time (in, or out), and skips any branch whose cap is below the best K variables so far.
    #
    # Why: it is certain to find the best set, like trying them all, but looks at very few.
    # Forward selection adds whichever variable helps most next. It never takes a choice back,
    # so it misses variables that are only strong together. Marginal selection takes the K that
    # are best alone, so it also takes variables that only repeat one another.
    data = asTable(data)
    checkRange("K", K, 1, data.shape[1] - 1)
    found = search(data, method, K)
    if K not in found:
        raise ValueError(f"K is {K}, but only {max(found)} variables are independent")
    columns = list(found[K].columns)
    model = fitModel(data, columns)
    return model, score(model, data, columns), columns


def discoverBestModel(data: ArrayLike) -> Discovery:
    """Call discoverModel for each K, plot R² against K, and return the tuple of highest R²."""
    data = asTable(data)
    best = {}
    for K in modelSizes(data):
        best[K] = discoverModel(data, K)
    if not best:
        raise ValueError("1 < K < M - 1 needs three variables, at least two of them independent")
    lines = {"best subset": r2s(best)}
    for method, label in SHORTCUTS.items():
        lines[label] = r2s(modelsBySize(data, method))
    figure = plots.curves(list(best), lines, xlabel=K_LABEL, ylabel=R2_LABEL, title="Training R²")
    plots.save(figure, FIGURES / "task4_r2_against_k.png")
    return max(best.values(), key=lambda found: found[1])


def modelSizes(data: np.ndarray) -> range:
    """Every K with 1 < K < M - 1, for M columns, as far as the variables are independent."""
    M = data.shape[1]
    independent = max(search(data, "forward", M - 1))
    return range(2, min(M - 1, independent + 1))


def modelsBySize(data: np.ndarray, method: str) -> dict[int, Discovery]:
    return {K: discoverModel(data, K, method) for K in modelSizes(data)}


def search(data: np.ndarray, method: str, K: int) -> selection.SearchResult:
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    X, y = data[:, :-1], data[:, -1]
    # A search that stops short of 3 has a kernel of its own, which a first run need not compile.
    found = METHODS[method](X, y, max_size=min(max(K, 3), X.shape[1]))
    if found.interrupted:
        raise KeyboardInterrupt
    return found


def task4(data: np.ndarray, names: list[str]) -> tuple[dict[int, Discovery], int]:
    """Return the best model of each size, and the size of the simple model."""
    heading("Task 4: the best K variables")
    best = modelsBySize(data, "exact")
    compareMethods(data, names, best)
    answer(
        "Which method was used, and which others could be?",
        "Branch and bound, an exact search, which is certain to find the best K variables. One "
        "could also use forward selection, which adds the most helpful variable each time, or "
        "marginal selection, which takes the K variables that are best alone in task 2. Both are "
        "shown above, and are quicker on wide data. But the first never takes a choice back, and "
        "the second ignores how much its variables overlap.",
    )

    _, top, columns = discoverBestModel(data)
    # Chosen on the training file alone: the smallest model with 95% of the highest R².
    simple = min(K for K in best if best[K][1] >= 0.95 * top)
    steps = np.diff(r2s(best))
    answer(
        "How does R² behave as K grows?",
        f"It never falls, since a new variable can always be given slope 0. It goes from "
        f"{best[2][1]:.3f} at K = 2 to its highest, {top:.3f}, at K = {len(columns)}, so that is "
        f"the model that discoverBestModel returns. The third variable adds {steps[0]:.4f} and "
        f"the last {steps[-1]:.4f}, and everything after K = {simple} together adds "
        f"{top - best[simple][1]:.4f}.",
    )
    showFullModel(data, names)
    answer(
        "Which simple model explains most of the data?",
        f"{listed(best[simple][2], names)}. Of the models above, this is the smallest with 95% of "
        f"the highest training R² ({best[simple][1]:.3f} of {top:.3f}).",
    )
    showSimpleModel(data, names, simple)
    return best, simple


def compareMethods(data: np.ndarray, names: list[str], best: dict[int, Discovery]) -> None:
    """Print each method's R² for each K, and say where the shortcuts fall short."""
    others = {method: modelsBySize(data, method) for method in SHORTCUTS}
    losses = {
        method: {K: best[K][1] - models[K][1] for K in best if best[K][1] - models[K][1] > 1e-9}
        for method, models in others.items()
    }
    print("  Training R² by each method. A * marks one that is below the best.\n")
    print("   K     exact    forward   marginal   best columns")
    for K, (_, r2, columns) in best.items():
        cells = [f"{others[m][K][1]:.6f}{'*' if K in losses[m] else ' '}" for m in SHORTCUTS]
        print(f"  {K:>2}  {r2:.6f}   {'  '.join(cells)}  {columns}")
    print()
    for method, loss in losses.items():
        label = SHORTCUTS[method].capitalize()
        if not loss:
            paragraph(f"{label} finds the best subset at every K.")
            continue
        K = max(loss, key=lambda K: loss[K])
        taken, wanted = others[method][K][2], best[K][2]
        paragraph(
            f"{label} falls short most at K = {K}, by {loss[K]:.4f}: it has "
            f"{listed([x for x in taken if x not in wanted], names)} in place of "
            f"{listed([x for x in wanted if x not in taken], names)}."
        )
    if coded := [K for K in best if {TOWN, TRACT} & set(best[K][2])]:
        codes = [x for x in best[coded[0]][2] if x in (TOWN, TRACT)]
        paragraph(
            f"At K = {coded[0]} the best model takes in {listed(codes, names)}. {names[TOWN]} and "
            f"{names[TRACT]} (columns {TOWN} and {TRACT}) are codes, not amounts: they help only "
            "because nearby places have nearby numbers, and their slopes mean nothing."
        )


def showFullModel(data: np.ndarray, names: list[str]) -> None:
    fit = linalg.ols(data[:, :-1], data[:, -1])
    clear = [x for x, p in enumerate(fit.pvalues[1:]) if p < 0.05]
    answer(
        "Which variables matter in the model with every variable?",
        f"No search chose this model (R² = {fit.rsquared:.3f}), so the ordinary t-tests apply, on "
        f"{fit.df_resid} degrees of freedom. Given all the others, the variables with p below "
        f"0.05 are: {listed(clear, names) or 'none'}.",
    )
    figures = {
        "coefficient": fit.params,
        "std. error": fit.bse,
        "t": fit.tvalues,
        "p-value": fit.pvalues,
    }
    printCoefficients(names[:-1], figures, fit.conf_int())


def showSimpleModel(data: np.ndarray, names: list[str], K: int) -> None:
    inference = selection.Inference(search(data, "exact", K), size=K)
    figures = {"coefficient": inference.params, "p-value": inference.pvalues}
    printCoefficients([names[x] for x in inference.subset.columns], figures, inference.conf_int())
    answer(
        "Why do these figures differ from those of the model with every variable?",
        "The coefficients differ because each variable now also stands in for the related ones "
        "that were left out, and the p-values and intervals because a search chose this model. "
        "A search favours variables that look strong by luck, so ordinary p-values would be too "
        "small. These allow for that: each estimate is compared only with the outcomes in which "
        f"the search would still have picked these {K} variables. An interval can therefore be "
        "lopsided.",
    )


# Task 5: the test file


def task5(training: np.ndarray, test: np.ndarray, best: dict[int, Discovery], simple: int) -> None:
    heading("Task 5: task 4's models, not refitted, on the test file")
    tested = {K: score(model, test, columns) for K, (model, _, columns) in best.items()}
    print("    K  training      test")
    for K in best:
        print(f"  {K:>3}  {best[K][1]:.6f}  {tested[K]:>8.6f}")
    every = list(range(MEDV))
    full = fitModel(training, every)
    print(f"  all  {score(full, training, every):.6f}  {score(full, test, every):>8.6f}")
    figure = plots.curves(
        list(best), {"training": r2s(best), "test": list(tested.values())},
        xlabel=K_LABEL, ylabel=R2_LABEL, title="Training and test R²", chosen=simple,
    )  # fmt: skip
    plots.save(figure, FIGURES / "task5_training_and_test_r2.png")

    gap = float(np.mean([tested[K] - best[K][1] for K in best]))
    peak = max(tested, key=lambda K: tested[K])
    falls = sum(tested[K] < tested[K - 1] for K in list(best)[1:])
    answer(
        "How does test compare with training?",
        f"Test R² is on average {abs(gap):.3f} {'higher' if gap > 0 else 'lower'}. Models usually "
        "do worse on new rows, having been fitted to the old ones"
        + (f", so these {len(test)} rows are easier by chance. " if gap > 0 else ". ")
        + f"Unlike training R², it can fall as K grows: it does so at {falls} of {len(best) - 1} "
        f"steps, and peaks at K = {peak} ({tested[peak]:.3f}). The simple model scores "
        f"{tested[simple]:.3f}, against {best[simple][1]:.3f} in training.",
    )


def go(trainingFn: str | Path, testingFn: str | Path) -> None:
    """Run all five tasks. Each file is read once, here; only task 5 is given the test rows."""
    with selection.compiling_ahead():  # on a first run, task 4's search compiles meanwhile
        training, test, names = boston.read_homework(trainingFn, testingFn)
        print(f"Read {len(training)} training rows and {len(test)} test rows.")
        task1(training, names)
        alone = task2(training, names)
        task3(training, names, alone)
        if len(modelSizes(training)) < 2:
            raise ValueError("task 4 needs at least three variables that are independent")
    best, simple = task4(training, names)
    task5(training, test, best, simple)
    print(f"\nThe figures are in {FIGURES.resolve()}")


# Checks and printing


def asTable(data: ArrayLike, *columns: int) -> np.ndarray:
    table = linalg.as_matrix(data).astype(float)
    for column in columns:
        checkRange("the column number", column, 0, table.shape[1] - 1)
    return table


def checkRange(name: str, value: int, low: int, high: int) -> None:
    if not isinstance(value, int | np.integer) or not low <= value <= high:
        raise ValueError(f"{name} must be a whole number from {low} to {high}, not {value!r}")


def columnNames(data: np.ndarray) -> list[str]:
    return (
        boston.NAMES if data.shape[1] == MEDV + 1 else [f"column {j}" for j in range(data.shape[1])]
    )


def r2s(models: dict[int, Discovery]) -> list[float]:
    return [r2 for _, r2, _ in models.values()]


def listed(columns: list[int], names: list[str]) -> str:
    return series([names[x] for x in columns], most=len(names))


def equation(model: Model, names: list[str]) -> str:
    terms = [f"{slope:.4g} {name}" for slope, name in zip(model, names, strict=False)]
    return " + ".join([*terms, f"{model[-1]:.4g}"]).replace("+ -", "- ")


def printCoefficients(
    names: list[str], figures: dict[str, np.ndarray], intervals: np.ndarray
) -> None:
    """A row for each coefficient, and a column for each of `figures` under its title."""
    titles = "".join(f"{title:>13}" for title in figures)
    print(f"\n  {'variable':<10}{titles}{'95% interval':>22}")
    for j, name in enumerate(["intercept", *names]):
        if np.isnan(figures["coefficient"][j]):
            print(f"  {name:<10}  left out, as it adds nothing to those above it")
            continue
        cells = "".join(f"{cell(title, values[j]):>13}" for title, values in figures.items())
        print(f"  {name:<10}{cells}{intervals[j, 0]:>14.5f} to {intervals[j, 1]:.5f}")


def cell(title: str, value: float) -> str:
    if title == "p-value":
        return f"{value:.3f}" if value >= 0.001 else f"{value:.1e}"
    return f"{value:.3f}" if title == "t" else f"{value:.6f}"


def heading(title: str) -> None:
    print(f"\n{title}\n{'=' * len(title)}")


def paragraph(text: str) -> None:
    glued = text.replace(" = ", "\0=\0")  # so that no line ends inside "K = 2"
    print(textwrap.fill(glued, 92, initial_indent="  ", subsequent_indent="  ").replace("\0", " "))


def answer(question: str, text: str) -> None:
    print(f"\n  {question}")
    paragraph(text)


def main() -> None:
    parser = argparse.ArgumentParser(
        "housing", "%(prog)s [TRAIN TEST]", "Run the Boston housing homework."
    )
    parser.add_argument("files", nargs="*", metavar="TRAIN TEST", help="default: the bundled files")
    files = parser.parse_args().files or [boston.TRAINING_FILE, boston.TEST_FILE]
    with plain_messages("housing"):
        if len(files) != 2:
            raise ValueError("give two files, TRAIN and TEST, or none for the bundled data")
        go(*files)


if __name__ == "__main__":
    main()

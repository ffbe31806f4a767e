"""Numbers and coefficients, in the words of a reader who knows no statistics."""

import math

from olskit.formula.coding import Part
from olskit.formula.parsing import Factor
from olskit.results import Results
from olskit.scales import log_scale


def number(value: float, digits: int = 3) -> str:
    if not math.isfinite(value):
        return "–"
    if value == 0 or not 1e-5 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    decimals = max(digits - 1 - math.floor(math.log10(abs(value))), 0)
    text = f"{value:{',' if abs(value) >= 1e4 else ''}.{decimals}f}"  # a year takes no comma
    return text.rstrip("0").rstrip(".") if "." in text else text


def outcome(model: Results) -> str:
    """What is predicted: the column itself, if the response is its log."""
    return str(model.log_scale.column) if model.log_scale else model.design.formula.response.name


def meanings(model: Results) -> list[str]:
    """A sentence for each coefficient."""
    origins, values = model.design.encoder.origins, model.fit.params[model.design.intercept :]
    sentences = [
        _meaning(model, origin, value) for origin, value in zip(origins, values, strict=True)
    ]
    return [
        "The starting point, to which the other terms add."
    ] * model.design.intercept + sentences


def _meaning(model: Results, origin: tuple[tuple[Part, int], ...], value: float) -> str:
    if math.isnan(value):
        return "Cannot be estimated: the other terms already account for it."
    if len(origin) > 1:
        names = [_subject(model, part, j, "being") for part, j in origin]
        return f"How {' and '.join(names)} act together, beyond their separate effects."
    (part, j), terms = origin[0], model.design.formula.terms
    factor = part.factor
    relatives = [
        term
        for term in terms
        if term.factors != (factor,)
        and any(set(f.expression.columns) & set(factor.expression.columns) for f in term.factors)
    ]
    if factor.expression.kind in ("poly", "bs") or any(factor not in t.factors for t in relatives):
        return f"One part of the effect of {_columns(factor)}; the calculator shows the whole."
    partners = dict.fromkeys(f for term in relatives for f in term.factors if f != factor)
    condition = " and ".join(_at_rest(model, partner) for partner in partners)
    sentence = _effect(model, part, j, value)
    return f"{sentence}, when {condition}." if condition else f"{sentence}."


def _effect(model: Results, part: Part, j: int, value: float) -> str:
    factor, encoder = part.factor, model.design.encoder
    if factor in encoder.levels:
        if part.full:
            return f"The starting point where {_subject(model, part, j)}"
        if (baseline := _baseline(model, factor)) is None:
            return f"A contrast among the levels of {_columns(factor)}"
        return (
            f"Where {_subject(model, part, j)}, {_change(model, value)} than where it is {baseline}"
        )
    if (scale := log_scale(factor.expression)) and not scale.offset:
        return (
            f"With {scale.column} 10% higher, {_change(model, value * math.log(1.1) / scale.rate)}"
        )
    column = model.design.X[:, encoder.origins.index(((part, j),))]
    if set(column[:1000]) == {0, 1} and ((column == 0) | (column == 1)).all():
        return f"Where {factor.name} is 1, {_change(model, value)} than where it is 0"
    step = 10.0 ** math.floor(math.log10(2 * column.std() or 1))  # a change that the data show
    if (
        factor.expression.kind == "column"
        and model.design.table[factor.expression.value].dtype.kind == "M"
    ):
        return f"With {factor.name} {number(step)} days later, {_change(model, value * step)}"
    return f"With {factor.name} higher by {number(step)}, {_change(model, value * step)}"


def _change(model: Results, amount: float) -> str:
    direction = "higher" if amount > 0 else "lower"
    if model.log_scale:
        percent = 100 * abs(math.expm1(min(amount * model.log_scale.rate, 700)))
        return f"{outcome(model)} is {number(percent)}% {direction}"
    return f"{outcome(model)} is {number(abs(amount))} {direction}"


def _subject(model: Results, part: Part, j: int, verb: str = "is") -> str:
    encoder = model.design.encoder
    if part.factor not in encoder.levels:
        return part.factor.name
    level = encoder.levels[part.factor].levels[int(encoder.coding(part)[:, j].argmax())]
    return f"{_plain_name(part.factor)} {verb} {level}"


def _baseline(model: Results, factor: Factor) -> object:
    """The level that the others are measured against, if the coding has one."""
    levels = model.design.encoder.levels[factor]
    uncoded = ~levels.matrix(full=False).any(axis=1)
    return levels.levels[int(uncoded.argmax())] if uncoded.any() else None


def _at_rest(model: Results, factor: Factor) -> str:
    if factor not in model.design.encoder.levels:
        return f"{factor.name} is 0"
    baseline = _baseline(model, factor)
    return f"{_plain_name(factor)} is {'averaged out' if baseline is None else baseline}"


def _plain_name(factor: Factor) -> str:
    inner = factor.expression.arguments[0] if factor.expression.kind == "C" else factor.expression
    return str(inner.value) if inner.kind == "column" else factor.name


def _columns(factor: Factor) -> str:
    return " and ".join(map(str, factor.expression.columns))

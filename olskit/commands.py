"""What each `olskit` command does."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from olskit import output
from olskit.automatic import formula_for
from olskit.choosing import Selection, select
from olskit.messages import counted, find_column, note, recorded_notes
from olskit.model import ols
from olskit.reading import read_table
from olskit.results import Results
from olskit.summary import text_table
from olskit.terminal import was_interrupted

_STATISTICS = "nobs df_model df_resid rsquared rsquared_adj sigma fvalue f_pvalue aic bic cov_type"


class Answer(NamedTuple):
    """One result, in the form that each format needs."""

    text: Callable[[], str]
    table: pd.DataFrame
    document: Any
    interrupted: bool = False


def run(options: Namespace) -> None:
    destination = Path(options.output) if options.output else None
    if options.command == "report":
        destination = destination or Path(f"{Path(options.file).stem}-report.html")
    if destination:
        inputs = [options.file, getattr(options, "new_file", options.file)]
        output.check_destination(destination, map(Path, inputs))
        _check_suffix(options.command, destination.suffix.lower())
    if options.command == "report":
        text, form, interrupted = _report(options), "html", False
    else:
        form = options.format or (destination.suffix[1:].lower() if destination else "table")
        answer = {"fit": _fit, "select": _select, "predict": _predict}[options.command](options)
        interrupted = answer.interrupted
        if form == "csv":
            text = output.as_csv(answer.table)
        else:
            text = output.as_json(answer.document) if form == "json" else answer.text() + "\n"
    if destination is None:
        sys.stdout.write(text)  # the best so far, if a search was interrupted
    if interrupted or was_interrupted():
        raise KeyboardInterrupt
    if destination is None:
        return
    # Without a byte-order mark, Excel takes UTF-8 for Windows-1252.
    marked = form == "csv" and not text.isascii()
    output.write_whole(destination, text, "utf-8-sig" if marked else "utf-8")
    print(f"olskit: wrote {destination}", file=sys.stderr)


def _check_suffix(command: str, suffix: str) -> None:
    """Refuse a name that promises another kind of file."""
    page, data = {".html", ".htm"}, {".csv", ".json"}
    others, advice = (data, ".html") if command == "report" else (page, ".csv, .json or .txt")
    if suffix in {".xlsx", ".xls", ".pdf", ".docx", ".png", *others}:
        raise ValueError(f"{command} does not write {suffix} files: name the output {advice}")


def _read(options: Namespace, path: str, text: Iterable[str], is_new: bool = False) -> pd.DataFrame:
    table = read_table(
        path,
        missing=options.missing,
        text=text,
        header=options.header,
        sep="\t" if options.sep in ("tab", r"\t") else options.sep,
        decimal=options.decimal,
        sheet=options.sheet if path == options.file else None,
        totals="keep" if is_new else options.totals,
        encoding=options.encoding,
        dayfirst=options.dayfirst,
    )
    if table.index.equals(pd.RangeIndex(len(table))):
        table.index = pd.RangeIndex(1, len(table) + 1)  # people count rows from 1
    return table


def _model(options: Namespace) -> Results:
    model = ols(options.formula, _read(options, options.file, options.text), options.weights)
    if options.cluster:
        return model.fit("cluster", {"groups": options.cluster})
    return model.fit(options.cov or "nonrobust")


def _coefficients(model: Results, alpha: float = 0.05) -> pd.DataFrame:
    names = ["coef", "std_err", "t", "p_value", "ci_lower", "ci_upper"]
    return model.summary(alpha).coefficients.set_axis(names, axis=1).rename_axis("term")


def _document(model: Results, alpha: float = 0.05) -> dict[str, Any]:
    statistics = {name: getattr(model, name) for name in _STATISTICS.split()}
    extras = {"rsquared_kind": model.fit.rsquared_kind, "rows_left_out": len(model.dropped)}
    return {
        "formula": model.formula,
        **statistics,
        **extras,
        "coefficients": _coefficients(model, alpha),
    }


def _fit(options: Namespace) -> Answer:
    model, alpha = _model(options), options.alpha
    checks = model.check_assumptions()
    document = _document(model, alpha) | {"checks": checks.table}
    return Answer(lambda: f"{model.summary(alpha)}\n\n{checks}", document["coefficients"], document)


def _predict(options: Namespace) -> Answer:
    model = _model(options)
    design = model.design
    labels = [name for name in design.formula.inputs if design.table[name].dtype.kind == "O"]
    new = _read(options, options.new_file, labels, is_new=True)
    try:
        table = model.get_prediction(new).summary_frame(options.alpha)
    except ValueError as error:
        raise ValueError(f"{options.new_file}: {error}") from None
    inputs = [find_column(name, new.columns) for name in design.formula.inputs]
    if gaps := int(new[inputs].isna().any(axis=1).sum()):
        note(f"no prediction for {counted(gaps, 'row')} with a missing input")
    parts = [new.rename(columns={name: f"{name} (input)" for name in (*table, "row")}), table]
    if scale := model.log_scale:
        own_units = model.get_prediction(new, original_scale=True).summary_frame(options.alpha)
        parts.append(own_units.add_prefix(f"{scale.column}_"))
        note(f"the columns {scale.column}_mean and so on undo the log, with a smearing correction")
    table = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
    table.index = new.index.rename("row")
    return Answer(lambda: text_table(table), table, table)


def _formula(options: Namespace, table: pd.DataFrame) -> str:
    if bool(options.formula) == bool(options.target):
        raise ValueError("give either --target COLUMN or a formula")
    if options.formula:
        if options.use or options.ignore or options.factor:
            raise ValueError("--use, --ignore and --factor go with --target, not with a formula")
        return options.formula
    ignored = options.ignore + [options.weights] * bool(options.weights)
    kept = [name for name in options.keep if not name.startswith("C(")]
    return formula_for(table, options.target, options.use + kept, ignored, options.factor)


def _search(options: Namespace, table: pd.DataFrame) -> Selection:
    names = ("max_size", "keep", "weights", "seed", "time_limit")
    settings = {name: getattr(options, name) for name in names}
    return select(_formula(options, table), table, options.method, options.criterion, **settings)


def _select(options: Namespace) -> Answer:
    chosen = _search(options, _read(options, options.file, options.text))
    sizes = chosen.table.assign(chosen=chosen.table.index == chosen.size)
    document = {
        name: getattr(chosen, name) for name in ("terms", "criterion", "method", "proven", "gap")
    }
    document |= {"model": _document(chosen.model), "sizes": sizes}
    table = sizes.assign(terms=sizes["terms"].map(" + ".join))
    return Answer(
        lambda: f"{chosen}\n\n{chosen.model.summary()}", table, document, chosen.interrupted
    )


def _report(options: Namespace) -> str:
    from olskit.report import render_report

    with recorded_notes() as notes:
        table = _read(options, options.file, options.text)
        if options.formula and not options.search:
            if options.keep or options.max_size is not None:
                raise ValueError("with a formula, --keep and --max-size need --search")
            analysis: Results | Selection = ols(
                _formula(options, table), table, options.weights
            ).fit()
        else:
            analysis = _search(options, table)
            if analysis.interrupted:
                raise KeyboardInterrupt
    return render_report(
        analysis, table, Path(options.file).name, options.title, notes, options.seed
    )

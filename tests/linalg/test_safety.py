import multiprocessing
import os
import shutil
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import linalg
from tests.naive import ROOT, python


@pytest.fixture
def large(rng):
    return rng.normal(size=(100_000, 20)), rng.normal(size=100_000)


def test_any_number_of_threads_gives_the_same_bits(large, method, monkeypatch):
    fits = []
    for threads in (1, 2, 5):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        fits.append(linalg.ols(*large, method=method).params)
    assert_array_equal(fits[1:], [fits[0]] * 2)


@pytest.mark.parametrize("kind", ["threads", *multiprocessing.get_all_start_methods()[:2]])
def test_workers(large, kind):
    expected = linalg.ols(*large)
    pool = ThreadPoolExecutor(4)
    if kind != "threads":
        pool = ProcessPoolExecutor(1, multiprocessing.get_context(kind))
    with pool:
        for future in [pool.submit(linalg.ols, *large) for _ in range(4)]:
            assert_array_equal(future.result(100).params, expected.params)


def swap_rows(X, y, weights):
    for values in (X, y, weights):
        values[[0, 1]] = values[[1, 0]]


@pytest.mark.parametrize(
    "change",
    [
        lambda X, y, w: X.__setitem__((777, 3), X[777, 3] + 1e-7),
        lambda X, y, w: np.negative(y, out=y),
        lambda X, y, w: np.add(X, 1, out=X),
        lambda X, y, w: w.__setitem__(-1, 2),
        swap_rows,
    ],
)
def test_changed_inputs_never_give_wrong_residuals(large, method, change):
    inputs = (*large, np.ones(100_000))
    before = [values.copy() for values in inputs]
    fit = linalg.ols(*large, weights=inputs[2], method=method)
    assert all(map(np.array_equal, inputs, before))
    change(*inputs)
    for name in ("resid", "fittedvalues"):
        with pytest.raises(ValueError, match="changed since the fit"):
            getattr(fit, name)


def test_a_row_of_no_weight_is_watched_too(large):
    fit = linalg.ols(*large, weights=np.arange(100_000))
    large[1][0] = 1000
    with pytest.raises(ValueError, match="changed since the fit"):
        _ = fit.resid


SCRIPT = "import linalg; print(linalg.ols([1, 2, 3, 4], [2, 4, 6, 9]).params.round(9))"


def test_an_install_with_no_writable_cache(tmp_path):
    shutil.copytree(ROOT / "linalg", tmp_path / "linalg", ignore=shutil.ignore_patterns("__py*"))
    blocked = tmp_path / "linalg" / "__pycache__"
    blocked.touch()  # a file where the folder would go stops even root
    environment = os.environ | dict.fromkeys(
        ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked)
    )
    assert python("-c", SCRIPT, cwd=tmp_path, env=environment).stdout == "[-0.5  2.3]\n"


def test_kernels_run_with_the_jit_off():
    search = "import selection; print(selection.best_subsets([[1,0,2,1],[2,1,1,5],[3,0,7,2],[4,3,3,3],[5,1,4,4],[6,2,2,0]], [1,2,3,4,5,7])[1].columns)"  # noqa: E501
    result = python("-c", f"{SCRIPT}\n{search}", env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    assert result.stdout == "[-0.5  2.3]\n(0,)\n", result.stderr


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_truncated_cache_file_is_compiled_again(tmp_path, pattern):
    (script := tmp_path / "script.py").write_text(
        "from linalg.compiled import kernel\n@kernel\ndef run(): return 7\nprint(run())"
    )
    environment = os.environ | {"PYTHONPATH": str(ROOT), "NUMBA_CACHE_DIR": str(tmp_path)}
    python(script, env=environment)
    (cached,) = tmp_path.rglob(pattern)
    cached.write_bytes(cached.read_bytes()[:30])
    assert python(script, env=environment).stdout == "7\n"
    assert cached.stat().st_size > 30


@pytest.mark.parametrize("callee", ["callee", "top.callee", "top.inner.callee", "top.other.callee"])
def test_editing_a_callee_in_another_file_renews_the_cache(tmp_path, callee):
    for folder in ("top", "top/inner", "top/other"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "__init__.py").touch()
    caller = "top.inner.caller" if "." in callee else "caller"
    (tmp_path / f"{caller.replace('.', '/')}.py").write_text(
        f"from linalg.compiled import kernel\nfrom {callee} import value\n"
        "@kernel\ndef run(): return value()\nprint(run())"
    )
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    for number in (1, 2):
        (tmp_path / f"{callee.replace('.', '/')}.py").write_text(
            f"from linalg.compiled import helper\n@helper\ndef value(): return {number}"
        )
        result = python("-B", "-c", f"import {caller}", cwd=tmp_path, env=environment)
        assert result.stdout == f"{number}\n"

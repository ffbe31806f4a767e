import pytest

from benchmarks import calls
from benchmarks.__main__ import main
from benchmarks.calls.inputs import TALL, WIDE, Call, Shapes


def test_shapes_follow_the_seed_and_grow_tenfold():
    assert TALL.draw(1) == TALL.draw(1) != TALL.draw(2)
    (_, tenth, large), (_, narrow, wide) = TALL.draw(3), WIDE.draw(3)
    assert tenth == (large[0] // 10, large[1])
    assert narrow == (wide[0], wide[1] // 10)


def test_the_worst_call_comes_first(monkeypatch, capsys):
    now = [0.0]

    def taking(seconds):
        return lambda data: lambda: now.append(now[-1] + seconds(data.rows))

    shapes = Shapes((range(5, 6), range(3, 4)), (range(100, 101), range(3, 4)))
    listed = [
        Call("quick", taking(lambda n: n), taking(lambda n: 2 * n), shapes),
        Call("slow", taking(lambda n: 3 * n), taking(lambda n: n), shapes),
        Call("square", taking(lambda n: n * n), None, shapes),
    ]
    monkeypatch.setattr(calls, "CALLS", listed)
    monkeypatch.setattr(calls, "_processor_time", lambda: now[-1])
    main(["calls", "--cpu", "--seconds", "0"])
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[-3:]]
    assert [(row[0], *row[-2:]) for row in rows] == [
        ("square", "-", "100"),
        ("slow", "3", "10"),
        ("quick", "0.5", "10"),
    ]


def test_calls_are_picked_by_words(capsys):
    main(["calls", "pvalues", "EVEN ONE-HOT", "read_table, days", "--small", "--seconds", "0"])
    assert len(capsys.readouterr().out.splitlines()) == 3 + 3
    with pytest.raises(SystemExit):
        main(["calls", "no such call"])
    assert "see --list" in capsys.readouterr().err

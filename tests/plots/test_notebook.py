import base64
import io
import os

import pytest
from jupyter_client.manager import KernelManager
from matplotlib.image import imread

from tests.naive import ROOT, python

SETUP = """
import sys
import matplotlib
import olskit
import plots

matplotlib.rcParams["figure.dpi"] = 20

def draw(ax=None):
    return plots.straight_line(0, 1, ax=ax)

def paint(figure, colour):
    figure.set_facecolor(colour)
    figure.axes[0].set_axis_off()  # which is most of the drawing time
    return figure

red, blue = (lambda ax=None: paint(draw(ax), "red")), (lambda ax=None: paint(draw(ax), "blue"))
"""
COLOURS = {(1, 0, 0): "red", (0, 0, 1): "blue", (1, 1, 1): "white"}
CELLS = [
    ("red()", "red"),
    ("red();", "red"),
    ("red()\nx = 1", "red"),
    ("red()\n1 + 1", "2 red"),
    ("fig = red()", "red"),
    ("x = 1", ""),
    ("fig", "red"),
    ("blue()\nfig", "red blue"),
    ("fig = red()\nfig", "red"),
    ("red()\nblue()", "red blue"),
    ("for each in red, blue, red:\n    each()", "red blue red"),
    ("for each in red, blue:\n    display(each())", "red blue"),
    ("fig = red()\nfig.set_facecolor('blue')", "blue"),
    ("path = plots.save(red(), 'red.png')", ""),
    ("fig = red()\nplots.save(fig, 'red.png')\nblue()\nfig", "red blue"),
    ("red(plots.new_figure(shown=False).add_subplot())\nx = 1", ""),
]
WITH_PYPLOT = [
    ("red()\nplt.show()", "red"),
    ("red()\nplt.show()\nblue()", "red blue"),
    ("red()\nplt.gcf().set_facecolor('blue')", "blue"),
    ("fig, ax = plt.subplots()\nred(ax)", "red"),
    ("blue(ax)", "blue"),
    ("fig, axes = plt.subplots(2)\nred(axes[0])\nblue(axes[1])", "blue"),
    ("fig, ax = plt.subplots()\nred(ax)\nplt.show()", "red"),
    ("plt.subplots()\nred()", "white red"),
]
REPORT = """
from olskit.report.pictures import new_axes, picture
page = picture(plots.histogram([1, 2], ax=new_axes()))
"""


@pytest.fixture
def run(tmp_path):
    """Runs a cell, and gives its outputs in order: each picture as the colour of its corner."""
    manager = KernelManager(connection_file=str(tmp_path / "kernel.json"), ip="127.0.0.1")
    environment = {k: v for k, v in os.environ.items() if k != "MPLBACKEND"}
    environment |= {"PYTHONPATH": str(ROOT), "IPYTHONDIR": str(tmp_path)}
    manager.start_kernel(cwd=tmp_path, env=environment)
    client = manager.client()

    def run(cell):
        messages, outputs = [], []
        reply = client.execute_interactive(cell, output_hook=messages.append, timeout=60)
        assert reply["content"]["status"] == "ok", reply["content"]["evalue"]
        for data in filter(None, (message["content"].get("data") for message in messages)):
            if "image/png" in data:
                corner = imread(io.BytesIO(base64.b64decode(data["image/png"])))[0, 0, :3]
                outputs.append(COLOURS[tuple(corner)])
            else:
                outputs.append(data["text/plain"])
        return " ".join(outputs)

    try:
        client.start_channels()
        client.wait_for_ready(60)
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_each_plot_shows_once_in_a_kernel(run):
    assert run(SETUP + REPORT + "'matplotlib.pyplot' in sys.modules") == "False"
    assert [(cell, run(cell)) for cell, _ in CELLS] == CELLS
    assert run("red()\nimport matplotlib.pyplot as plt\nblue()") == "red blue"
    assert [(cell, run(cell)) for cell, _ in WITH_PYPLOT] == WITH_PYPLOT
    assert run("%matplotlib inline\nred()\nblue()") == "red blue"
    assert run(REPORT) == ""


def test_a_script_that_a_notebook_starts_is_still_a_script():
    code = (
        "import sys, olskit.nonparametric; print('matplotlib' in sys.modules)\n"
        "import plots; plots.histogram([1, 2])\n"
        "print('matplotlib.pyplot' in sys.modules, sys.displayhook is sys.__displayhook__)"
    )
    inline = os.environ | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
    assert python("-c", code, env=inline).stdout == "False\nFalse True\n"

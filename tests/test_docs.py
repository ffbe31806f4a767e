import re
import shlex
import shutil

import pytest

from olskit import cli
from tests.naive import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "data", "data")
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {})
    for command in re.findall(r"^olskit (.*)", "".join(blocks(page, "sh")), re.M):
        cli.main(shlex.split(command, comments=True))
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            assert f"#-{anchor}\n" in target.read_text(encoding="utf-8").lower().replace(" ", "-")

"""Write submission.zip: the homework, the code that it needs, its answers and its figures.

python submission.py [TRAIN TEST]
"""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent
FILES = ("housing.py", "submission.py", "pyproject.toml", "Makefile", "LICENSE")
FOLDERS = ("linalg", "selection", "plots", "olskit", "data")
README = """# Boston house prices

housing.py is the homework, answers.txt its output, and figures/ its plots. To run it:

    pip install -e .
    python housing.py {files}
"""


def main() -> None:
    authors = (ROOT / "housing.py").read_text(encoding="utf-8-sig").partition("\n")[0]
    if "write your names" in authors or not authors.removeprefix("# Authors:").strip():
        sys.exit("submission: error: put your names on the first line of housing.py")
    given = [Path(name).resolve() for name in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, str(ROOT / "housing.py"), *map(str, given)]
        run = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, encoding="utf-8")
        if run.returncode:
            sys.exit(run.returncode)
        contents = {name: ROOT / name for name in FILES}
        for path in sorted(path for name in FOLDERS for path in (ROOT / name).rglob("*.*")):
            if path.is_file() and not path.name.startswith(".") and "__pycache__" not in path.parts:
                contents[path.relative_to(ROOT).as_posix()] = path
        contents |= {f"figures/{path.name}": path for path in Path(folder).glob("figures/*")}
        own = {
            f"data/{role}{path.suffix}": path
            for role, path in zip(("train", "test"), given, strict=False)
        }
        with zipfile.ZipFile("submission.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, path in (contents | own).items():
                archive.write(path, name)
            archive.writestr("answers.txt", run.stdout.rpartition("\nThe figures are in")[0])
            archive.writestr("README.md", README.format(files=" ".join(own)))
    print(f"Wrote {Path('submission.zip').resolve()}")


if __name__ == "__main__":
    main()

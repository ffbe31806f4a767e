"""Writing files: whole, or not at all."""

import os
import secrets
import shutil
from pathlib import Path


def write_whole(path: Path, text: str, encoding: str = "utf-8") -> None:
    """The file has all of the text, or else is as it was. It keeps its permissions."""
    check_writable(path)
    target = path.resolve()
    partial = target.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        partial.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        partial.write_text(text, encoding=encoding)
        if target.exists():
            shutil.copymode(target, partial)
        os.replace(partial, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def check_writable(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not an ordinary file")
    if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise ValueError(f"{path} is read-only")
    if not path.resolve().parent.is_dir():
        raise ValueError(f"the folder {path.parent} does not exist")

"""Where the wheel put the command and the libraries."""

from __future__ import annotations

import importlib.metadata
from pathlib import Path

from rooftrace._errors import Error

_PACKAGE = Path(__file__).resolve().parent
_REMEDY = "install the wheel, with `pip install ./python` in rooftrace's checkout"


def library_path(name: str = "librooftrace_preload.so") -> Path:
    """The library for `LD_PRELOAD`, or another of the wheel's."""
    path = _PACKAGE / "lib" / name
    if not path.is_file():
        raise Error(f"{path} is missing; {_REMEDY}")
    return path


def command_path() -> Path:
    """The `rooftrace` command of this installation, whether or not it is on `PATH`."""
    found = importlib.metadata.distributions(name="rooftrace", path=[str(_PACKAGE.parent)])
    files = (file for distribution in found for file in distribution.files or [])
    listed = [Path(file.locate()) for file in files if file.name == "rooftrace"]
    # `pip install --target` moves the command without updating the list.
    for path in [_PACKAGE.parent / "bin" / "rooftrace", *listed]:
        if path.is_file():
            return path.resolve()
    raise Error(f"the rooftrace command of {_PACKAGE} is missing; {_REMEDY}")

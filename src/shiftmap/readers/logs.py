"""Other tools' logs."""

from shiftmap.core.errors import Error
from shiftmap.core.policy import Policy
from shiftmap.core.run import Run
from shiftmap.readers.formats import Folder
from shiftmap.readers.source import Source


def log_runs(source: Source, policy: Policy) -> list[Run]:
    return []


def folder_runs(folder: Folder, policy: Policy) -> list[Run]:
    raise Error("this is a folder", place=str(folder.path), fix="name a file in it")

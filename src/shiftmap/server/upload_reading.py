"""Comparing what a client sent. Nothing in it, a file's name included, is looked for on disk."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from posixpath import commonpath
from tempfile import TemporaryDirectory

from shiftmap.api.compare import report_comparison
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Run
from shiftmap.readers.baseline import differ_by_version, find_baseline
from shiftmap.readers.files.archive import open_archive, read_member
from shiftmap.readers.files.source import Limits, open_source, stem
from shiftmap.readers.formats import container
from shiftmap.readers.logs.logfiles import read_logs
from shiftmap.readers.runs import read_all
from shiftmap.report.gate import check_requirements
from shiftmap.report.report import Report

MOST_FILES = 2_000
_MOST_SOURCES = 20
# Names that Inspect and lm-eval give. One run of theirs is a file for each task.
_ONE_TASK = re.compile(r".*\.eval|(samples|results)_.*\d{4}-\d\d-\d\dT.*")
_MAYBE_LOG = re.compile(r".*\.(eval|jsonl?)(\.\w+)?")


@dataclass(frozen=True)
class Upload:
    name: str  # with its folders, if it came in one
    content: bytes

    @property
    def parts(self) -> list[str]:
        """The name's parts, none of which can lead out of a folder."""
        parts = (re.sub(r"[:\x00-\x1f]", "_", it).strip() for it in re.split(r"[/\\]", self.name))
        return [it for it in parts if it.strip(". ")] or ["data"]


def compare_uploads(
    sides: Sequence[Sequence[Upload]],
    policy: Policy,
    *,
    max_bytes: int,
    labels: tuple[str | None, str | None] = (None, None),
) -> Report:
    """Each side is files, folders or zip files. `max_bytes` is for all of them, unpacked.

    Two sides are the baseline and the candidate. Within one, the files' names say which is which.
    """
    check_requirements(policy.require)
    limits = Limits(max_bytes=max_bytes, max_cells=max_bytes // 2, in_memory_bytes=max_bytes)
    sides = _unpacked([side for side in sides if side], limits)
    groups = [
        version
        for side in sides
        for files in _by_folder(side, alone=len(sides) == 1)
        for version in _versions(files, policy, limits)
    ]
    if not groups:
        raise Error("there are no results to compare", fix="give a file, or paste its text")
    if len(groups) > _MOST_SOURCES:
        fix = "send the versions that you want compared, or a tool's logs as a folder"
        raise Error(f"this is more than the limit of {_MOST_SOURCES} result files", fix=fix)
    with TemporaryDirectory() as scratch:
        # One name with the same bytes is one file, sent twice.
        contents = {group[0]: group[0].content for group in groups}
        sources = [
            contents[group[0]] if len(group) == 1 else _folder(group, Path(scratch, str(number)))
            for number, group in enumerate(groups)
        ]
        names = [commonpath(["/".join(upload.parts) for upload in group]) for group in groups]
        try:
            runs = read_all(sources, policy, names=names, limits=limits, in_order=len(sides) > 1)
        except Error as error:
            error.place = error.place and re.sub(rf"{re.escape(scratch)}.\d+.", "", error.place)
            raise
    return report_comparison(labelled(runs, *labels), policy.updated(a=None, b=None))


def find_baseline_file(names: Sequence[str]) -> int:
    """Find the baseline's position among the names of files that are about to be sent."""
    fix = "put the baseline in the first box, and the candidate in the second"
    return find_baseline([stem(name) for name in names], fix=fix).position


def labelled(runs: Sequence[Run], *labels: str | None) -> list[Run]:
    """The first runs under these labels. A blank one leaves a run its own."""
    renamed = [
        replace(run, info=replace(run.info, label=(label or "").strip() or run.label))
        for run, label in zip(runs, labels, strict=False)
    ]
    return [*renamed, *runs[len(renamed) :]]


def _unpacked(sides: Sequence[Sequence[Upload]], limits: Limits) -> list[list[Upload]]:
    size = files = 0

    def opened(upload: Upload, *, outermost: bool = True) -> Iterator[Upload]:
        nonlocal size, files
        if (files := files + 1) > MOST_FILES:
            raise Error(f"this is more than the limit of {MOST_FILES:,} files", code="too_large")
        source = open_source(upload.content, upload.name, limits)
        if container(source) != "zip":
            limits.check_bytes(size := size + source.size, upload.name)
            yield replace(upload, content=source.read())
            return
        with open_archive(source) as archive:
            members = [it for it in archive.infolist() if not it.is_dir()]
            inside = sum(it.file_size for it in members)
            limits.check_bytes(size + inside, upload.name)
            # Workbooks and Inspect's logs are zip files too, and their readers want them whole.
            if not (outermost and upload.name.lower().endswith(".zip")):
                size += max(inside, source.size)
                yield replace(upload, content=source.read())
                return
            for member in members:
                content = read_member(archive, member.filename, upload.name)
                inner = Upload(f"{upload.name[:-4]}/{member.filename}", content)
                yield from opened(inner, outermost=False)

    return [[it for upload in side for it in opened(upload) if not _hidden(it)] for side in sides]


def _hidden(upload: Upload) -> bool:
    parts = upload.parts
    return len(parts) > 1 and any(it.startswith((".", "__MACOSX")) for it in parts[1:])


def _by_folder(uploads: Sequence[Upload], *, alone: bool) -> Iterable[list[Upload]]:
    """Each file or folder, in the order sent."""
    tasks = all(_ONE_TASK.fullmatch(it.parts[0]) for it in uploads)
    if tasks and len(uploads) > (2 if alone else 1):
        uploads = [replace(it, name=f"logs/{it.name}") for it in uploads]
    folders: dict[str | int, list[Upload]] = {}
    for number, upload in enumerate(uploads):
        folders.setdefault(upload.parts[0] if upload.parts[1:] else number, []).append(upload)
    return folders.values()


def _versions(files: list[Upload], policy: Policy, limits: Limits) -> list[list[Upload]]:
    """Part a folder into its sources: each table, or each version's logs."""
    if len(files) == 1:
        return [files]
    files = sorted(files, key=lambda it: re.sub(r"\d+", lambda n: n[0].zfill(20), it.name))
    depth = commonpath(["/".join(it.parts[:-1]) for it in files]).count("/") + 1
    inside: dict[str, list[Upload]] = {}
    for upload in files:
        inside.setdefault(stem(upload.parts[depth]), []).append(upload)
    if len(inside) == 2 and differ_by_version(*inside):
        return [source for own in inside.values() for source in _versions(own, policy, limits)]
    has_logs = any(_ONE_TASK.fullmatch(it.parts[-1]) for it in files) or any(
        read_logs(open_source(it.content, it.name, limits), policy)
        for it in files
        if _MAYBE_LOG.fullmatch(it.parts[-1])
    )
    return [files] if has_logs else [[it] for it in files]


def _folder(files: Sequence[Upload], scratch: Path) -> Path:
    for upload in files:
        path = scratch.joinpath(*upload.parts)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(upload.content)
        except (OSError, ValueError, RecursionError) as cause:
            message = "cannot unpack a file of this name"
            raise Error(message, place=upload.name[:200], fix="rename it") from cause
    return scratch / files[0].parts[0]

"""Comparing the files and text that a client sent.

Nothing in a request, a file's name included, is looked for on disk.
"""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from posixpath import commonpath
from tempfile import TemporaryDirectory

from shiftmap.api.compare import report_comparison
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Run
from shiftmap.readers.baseline import differ_by_version
from shiftmap.readers.files.source import Limits, open_archive, open_source, read_member, stem
from shiftmap.readers.formats import detect_container
from shiftmap.readers.logs.logfiles import read_logs
from shiftmap.readers.runs import read_all
from shiftmap.report.gate import check_requirements
from shiftmap.report.report import Report
from shiftmap.server.options import CompareRequest
from shiftmap.server.site import Site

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
        parts = re.split(r"[/\\]", re.sub(r"[:\x00-\x1f]", "_", self.name))
        return [part.strip() for part in parts if part.strip().strip(". ")] or ["data"]


class UploadedSources:
    """Sides that are files, folders or zip files, unpacked to at most `max_bytes` and grouped.

    Two sides are the baseline and the candidate. Within one, the files' names say which is which.
    """

    def __init__(
        self,
        sides: Sequence[Sequence[Upload]],
        policy: Policy,
        *,
        max_bytes: int,
        label_files: Sequence[Upload] = (),
    ) -> None:
        self._start = time.monotonic()
        check_requirements(policy.require)
        limits = Limits(max_bytes=max_bytes, max_cells=max_bytes // 2, in_memory_bytes=max_bytes)
        *sides, label_files = _unpack([*(side for side in sides if side), label_files], limits)
        if label_files:
            policy = policy.updated(
                labels=[*policy.labels, *(file.content for file in label_files)]
            )
        self.policy, self.limits, self._in_order = policy, limits, len(sides) > 1
        self.groups = [  # the files of each source
            version
            for side in sides
            for files in _group_by_folder(side, alone=len(sides) == 1)
            for version in _split_into_sources(files, policy, limits)
        ]
        if not self.groups:
            raise Error("there are no results to compare", fix="give a file, or paste its text")
        if len(self.groups) > _MOST_SOURCES:
            fix = "send the versions that you want compared, or a tool's logs as a folder"
            raise Error(f"this is more than the limit of {_MOST_SOURCES} result files", fix=fix)

    def compare(self, arrange: Callable[[Sequence[Run]], Sequence[Run]] = list) -> Report:
        """Compare the versions, which `arrange` may first rename or reorder."""
        report = report_comparison(arrange(self._read()), self.policy.updated(a=None, b=None))
        return report.timed_from(self._start)

    def _read(self) -> list[Run]:
        with TemporaryDirectory() as scratch:
            # One name with the same bytes is one file, sent twice.
            contents = {group[0]: group[0].content for group in self.groups}
            sources = [
                contents[group[0]]
                if len(group) == 1
                else _write_folder(group, Path(scratch, str(number)))
                for number, group in enumerate(self.groups)
            ]
            names = [commonpath(["/".join(file.parts) for file in group]) for group in self.groups]
            try:
                return read_all(
                    sources, self.policy, names=names, limits=self.limits, in_order=self._in_order
                )
            except Error as error:
                error.place = error.place and re.sub(rf"{re.escape(scratch)}.\d+.", "", error.place)
                raise


def gather_sources(
    options: CompareRequest, site: Site, files: Sequence[Sequence[Upload]]
) -> UploadedSources:
    """Gather a request's pasted text, each side's files, and the files of labels."""
    texts = options.data, options.data_b
    names = ("A", "B") if options.data_b or files[1] else ("data", "B")
    sides = [
        [*side, *([Upload(name, text.encode(errors="replace"))] if text and text.strip() else [])]
        for side, name, text in zip(files[:2], names, texts, strict=True)
    ]
    most = site.settings.max_upload_bytes
    return UploadedSources(sides, options.to_policy(), max_bytes=most, label_files=files[2])


def compare_pasted(
    options: CompareRequest, site: Site, files: Sequence[Sequence[Upload]] = ((), (), ())
) -> Report:
    """Compare all that a request holds, under the names that it gives the versions."""
    sources = gather_sources(options, site, files)
    return sources.compare(lambda runs: relabel(runs, options.label_a, options.label_b))


def relabel(runs: Sequence[Run], *labels: str | None) -> list[Run]:
    """Give the first runs these labels. A blank one leaves a run its own."""
    renamed = [
        replace(run, info=replace(run.info, label=(label or "").strip() or run.label))
        for run, label in zip(runs, labels, strict=False)
    ]
    return [*renamed, *runs[len(renamed) :]]


def _unpack(sides: Sequence[Sequence[Upload]], limits: Limits) -> list[list[Upload]]:
    size = files = 0

    def unpack_one(upload: Upload, *, outermost: bool = True) -> Iterator[Upload]:
        nonlocal size, files
        if (files := files + 1) > MOST_FILES:
            raise Error(f"this is more than the limit of {MOST_FILES:,} files", code="too_large")
        source = open_source(upload.content, upload.name, limits)
        if detect_container(source) != "zip":
            limits.check_bytes(size := size + source.size, upload.name)
            yield replace(upload, content=source.read())
            return
        with open_archive(source) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            inside = sum(member.file_size for member in members)
            limits.check_bytes(size + inside, upload.name)
            # Workbooks and Inspect's logs are zip files too, and their readers want them whole.
            if not (outermost and upload.name.lower().endswith(".zip")):
                size += max(inside, source.size)
                yield replace(upload, content=source.read())
                return
            for member in members:
                content = read_member(archive, member.filename, upload.name)
                inner = Upload(f"{upload.name[:-4]}/{member.filename}", content)
                yield from unpack_one(inner, outermost=False)

    return [
        [file for sent in side for file in unpack_one(sent) if not _is_hidden(file)]
        for side in sides
    ]


def _is_hidden(upload: Upload) -> bool:
    return any(part.startswith((".", "__MACOSX")) for part in upload.parts[1:])


def _group_by_folder(uploads: Sequence[Upload], *, alone: bool) -> Iterable[list[Upload]]:
    """Group the uploads by file or folder, in the order sent."""
    tasks = all(_ONE_TASK.fullmatch(file.parts[0]) for file in uploads)
    if tasks and len(uploads) > (2 if alone else 1):
        uploads = [replace(file, name=f"logs/{file.name}") for file in uploads]
    folders: dict[str | int, list[Upload]] = {}
    for number, upload in enumerate(uploads):
        folders.setdefault(upload.parts[0] if upload.parts[1:] else number, []).append(upload)
    return folders.values()


def _split_into_sources(files: list[Upload], policy: Policy, limits: Limits) -> list[list[Upload]]:
    """Split a folder into its sources: each table, or each version's logs."""
    if len(files) == 1:
        return [files]
    files = sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), file.name))
    depth = commonpath(["/".join(file.parts[:-1]) for file in files]).count("/") + 1
    inside: dict[str, list[Upload]] = {}
    for upload in files:
        inside.setdefault(stem(upload.parts[depth]), []).append(upload)
    if len(inside) == 2 and differ_by_version(*inside):
        return [
            source
            for half in inside.values()
            for source in _split_into_sources(half, policy, limits)
        ]
    has_logs = any(_ONE_TASK.fullmatch(file.parts[-1]) for file in files) or any(
        read_logs(open_source(file.content, file.name, limits), policy)
        for file in files
        if _MAYBE_LOG.fullmatch(file.parts[-1])
    )
    return [files] if has_logs else [[file] for file in files]


def _write_folder(files: Sequence[Upload], scratch: Path) -> Path:
    for upload in files:
        path = scratch.joinpath(*upload.parts)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(upload.content)
        except (OSError, ValueError, RecursionError) as cause:
            message = "cannot unpack a file of this name"
            raise Error(message, place=upload.name[:200], fix="rename it") from cause
    return scratch / files[0].parts[0]

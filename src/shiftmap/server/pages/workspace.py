"""The compare page's state: what its form holds, and the report that was made from just that."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import polars as pl
from pydantic import ValidationError

from shiftmap.core.errors import Error
from shiftmap.core.run import Run
from shiftmap.demo.results import example_results
from shiftmap.readers.files.source import MB
from shiftmap.readers.versions import ONLY_FIRST, with_reason
from shiftmap.report.interfaces import Interface
from shiftmap.report.render import html
from shiftmap.report.report import Report
from shiftmap.server.forms import FILE_FIELDS, SentForm
from shiftmap.server.interfaces import COMPARE_PAGE
from shiftmap.server.pages.column_picker import TablePreview, preview_tables
from shiftmap.server.problems import Problem, Refusal, refusal_of
from shiftmap.server.site import Site
from shiftmap.server.uploads import Upload, gather_sources, relabel

EXAMPLE_NAME = "made-up example.csv"
_MOST_WORKSPACES = 50
_MOST_BYTES = 128 * MB
# The fields that are about the page, and are no options of a comparison.
_PAGE_FIELDS = ("from", "keep", "swap", "swapped", "example", "orderShown")


@dataclass(frozen=True)
class RenderedReport:
    """A report as HTML, without the page around it."""

    title: str
    body: bytes  # not text, which takes four bytes a character once it holds one emoji

    @classmethod
    def of(cls, report: Report, interface: Interface) -> Self:
        blocks = report.worded_for(interface).blocks()
        return cls(html.title_of(blocks), html.report_body(blocks, report.evidence).encode())


@dataclass
class Workspace:
    """A form as it was sent, with its report or else its problem."""

    form: SentForm = field(default_factory=lambda: SentForm({}, dict.fromkeys(FILE_FIELDS, ())))
    is_swapped: bool = False
    tables: Sequence[TablePreview] = ()
    versions: Sequence[str] = ()  # the baseline first
    baseline_reason: str = ""
    report: RenderedReport | None = None
    problem: Problem | None = None

    def describe_files(self, name: str) -> list[str]:
        """Name the files and folders that one of the form's fields holds."""
        tops = [upload.parts[0] for upload in self.form.files[name]]
        counts = {top: tops.count(top) for top in tops}
        return [top if count == 1 else f"{top} ({count} files)" for top, count in counts.items()]

    def list_contents(self) -> list[bytes | str]:
        """List all that takes much memory."""
        files = [upload.content for sent in self.form.files.values() for upload in sent]
        texts = [text for sent in self.form.texts.values() for text in sent]
        return [*files, *texts, self.report.body if self.report else b""]


class Workspaces(dict[str, Workspace]):
    """The latest workspaces, in memory, so that Back, a reload or a change needs no upload."""

    def add(self, workspace: Workspace) -> str:
        """Keep a workspace, dropping the oldest to make room, and return its unguessable key."""
        key = secrets.token_urlsafe(12)
        self[key] = workspace
        while len(self) > 1 and (len(self) > _MOST_WORKSPACES or self._measure() > _MOST_BYTES):
            del self[next(iter(self))]
        return key

    def find(self, key: str) -> Workspace:
        if (workspace := self.get(key)) is None:
            cause = "Only the latest files and reports are kept, and only while the server runs."
            raise Refusal(404, f"{cause} Compare the files again.")
        return workspace

    def _measure(self) -> int:
        """Count the bytes held. Files that several workspaces share count once."""
        held = {id(part): len(part) for kept in self.values() for part in kept.list_contents()}
        return sum(held.values())


def build_workspace(sent: SentForm, earlier: Workspaces, site: Site) -> Workspace:
    """Compare what the page's form holds. A problem is kept with the form, to be put right."""
    is_swapped = ("swapped" in sent.texts) != ("swap" in sent.texts)
    workspace = Workspace(_complete_form(sent, earlier), is_swapped)
    try:
        options = workspace.form.to_options()
        sources = gather_sources(options, site, [*workspace.form.files.values()])
        workspace.tables = list(preview_tables(sources))

        def arrange(runs: Sequence[Run]) -> Sequence[Run]:
            workspace.is_swapped &= len(runs) == 2
            runs = _swap(runs) if workspace.is_swapped else runs
            runs = relabel(runs, options.label_a, options.label_b)
            workspace.versions = [run.label for run in runs]
            workspace.baseline_reason = COMPARE_PAGE.reword(runs[0].info.baseline_reason or "")
            # Files that are dropped together come in no order of the user's.
            is_guess = sources.groups[1:] and runs[0].info.baseline_reason == ONLY_FIRST
            if is_guess and "orderShown" not in sent.texts:
                other = "name another with --a" if runs[2:] else "press Swap"
                fix = f"press Compare if it is {runs[0].label!r}, or {other}"
                raise Error("the files' names do not tell which is the baseline", fix=fix)
            return runs

        workspace.report = RenderedReport.of(sources.compare(arrange), COMPARE_PAGE)
    except (Error, ValidationError, Refusal) as error:
        workspace.problem = refusal_of(error, COMPARE_PAGE).problem
    return workspace


def _complete_form(sent: SentForm, earlier: Workspaces) -> SentForm:
    """Put in the files that the form only names: the example, or those of an earlier workspace."""
    # The names follow their versions through a swap.
    moved = {"labelA": "labelB", "labelB": "labelA"} if "swap" in sent.texts else {}
    texts = {moved.get(key, key): sent.texts[key] for key in sent.texts if key not in _PAGE_FIELDS}
    files = dict(sent.files)
    for name in FILE_FIELDS:
        if name in sent.texts.get("keep", ()) and not files[name]:
            files[name] = earlier.find(sent.texts.get("from", [""])[0]).form.files[name]
    if "example" in sent.texts:
        files["file"] = [Upload(EXAMPLE_NAME, pl.DataFrame(example_results()).write_csv().encode())]
        texts = {"labelA": ["full prompt"], "labelB": ["brief prompt"], **texts}
    return replace(sent, texts=texts, files=files)


def _swap(runs: Sequence[Run]) -> list[Run]:
    """Make the candidate the baseline. A doubt about the first order then has no subject."""
    first, second = runs
    notices = tuple(
        notice for notice in first.info.notices if notice.code != "baseline_looks_newer"
    )
    first = replace(first, info=replace(first.info, notices=notices))
    return [with_reason(second, "you swapped the two"), first]

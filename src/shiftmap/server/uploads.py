"""A request to compare, as JSON or as a form with files, to a report."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from fastapi import Request
from starlette.datastructures import FormData, UploadFile

from shiftmap.core.errors import Error
from shiftmap.report.report import Report
from shiftmap.server.options import Pasted
from shiftmap.server.problems import json_of
from shiftmap.server.site import Site, site_of
from shiftmap.server.upload_reading import MOST_FILES, Upload, compare_uploads

_T = TypeVar("_T")

FILE_FIELDS = ("file", "fileB")
_LISTS = ("by", "require")
_AS_FLAG = re.compile(r"^--column +('?)(.*)\1$")


async def compared(request: Request, finish: Callable[[Report], _T]) -> _T:
    """`finish` of the report, both made in a worker thread."""
    site = site_of(request)
    if not await _is_form(request):
        body = await request.body()
        return await site.run(
            lambda: finish(compare_pasted(Pasted.model_validate(json_of(body)), site)), len(body)
        )
    most = site.settings.max_upload_bytes
    async with request.form(max_files=MOST_FILES, max_fields=200, max_part_size=most) as form:
        options = Pasted.model_validate(_fields(form), strict=False)
        # A file's size says nothing of its size unpacked.
        has_files = any(_files(form, name) for name in FILE_FIELDS)
        size = None if has_files else len(options.data or "") + len(options.data_b or "")

        def job() -> _T:
            files = [
                [Upload(it.filename or name, it.file.read()) for it in _files(form, name)]
                for name in FILE_FIELDS
            ]
            return finish(compare_pasted(options, site, files))

        return await site.run(job, size)


def compare_pasted(
    options: Pasted, site: Site, files: Sequence[Sequence[Upload]] = ((), ())
) -> Report:
    texts = options.data, options.data_b
    names = ("A", "B") if options.data_b or files[1] else ("data", "B")
    sides = [
        [*own, *([Upload(name, text.encode(errors="replace"))] if text and text.strip() else [])]
        for own, name, text in zip(files, names, texts, strict=True)
    ]
    return compare_uploads(
        sides,
        options.policy(),
        max_bytes=site.settings.max_upload_bytes,
        labels=(options.label_a, options.label_b),
    )


async def _is_form(request: Request) -> bool:
    kind = request.headers.get("content-type", "").lower()
    if kind.startswith("application/x-www-form-urlencoded"):  # as `curl -d` calls JSON too
        return not (await request.body()).lstrip().startswith(b"{")
    return kind.startswith("multipart/form-data")


def _files(form: FormData, name: str) -> list[UploadFile]:
    """A browser sends a file input that was left alone as a file with no name and no content."""
    files = [it for it in form.getlist(name) if isinstance(it, UploadFile)]
    return [it for it in files if it.filename or it.size]


def _fields(form: FormData) -> dict[str, Any]:
    """A form's text fields in the shape of the JSON body. Blank ones take their defaults."""
    fields: dict[str, Any] = {}
    for name, value in form.multi_items():
        if name in FILE_FIELDS and isinstance(value, str):
            # Text under a file's name, as curl -F 'file=<results.csv' sends it.
            name = "data" if name == FILE_FIELDS[0] else "dataB"
        if value == "" or name in FILE_FIELDS:
            continue
        if not isinstance(value, str):
            raise Error(f"{name[:60]!r} takes no file", fix="send files as `file` and `fileB`")
        if name in _LISTS:
            fields.setdefault(name, []).extend(_lines(value))
        elif name == "columns":
            # An error's fix, such as --column 'output_b=new text', may be pasted as it stands.
            lines = (_AS_FLAG.sub(r"\2", line) for line in _lines(value))
            pairs = (line.partition("=") for line in lines)
            fields.setdefault(name, {}).update((a.strip(), b.strip()) for a, _, b in pairs)
        else:
            fields[name] = value.split(":") if name == "scale" else value
    return fields


def _lines(text: str) -> Iterable[str]:
    return filter(None, map(str.strip, text.splitlines()))

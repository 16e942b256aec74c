"""Reading a request for a comparison, which is JSON or a form with files."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from fastapi import Request
from starlette.datastructures import FormData, UploadFile

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy, flag_of, is_repeatable
from shiftmap.report.report import Report
from shiftmap.server.options import COMPOUND_OPTIONS, CompareRequest
from shiftmap.server.problems import parse_json, refusal_of
from shiftmap.server.site import site_of
from shiftmap.server.uploads import MOST_FILES, Upload, compare_pasted

_T = TypeVar("_T")

# A form's fields for files, and the field that takes the same content as text.
FILE_FIELDS = {"file": "data", "fileB": "dataB", "labels": "labels"}


@dataclass(frozen=True)
class SentForm:
    """What a form holds, without its blank fields."""

    texts: Mapping[str, Sequence[str]]
    files: Mapping[str, Sequence[Upload]]  # for each of FILE_FIELDS, in order

    def to_options(self) -> CompareRequest:
        fields = {
            key: _parse_compound(key, values) if key in COMPOUND_OPTIONS else values[-1]
            for key, values in self.texts.items()
        }
        return CompareRequest.model_validate(fields, strict=False)


async def compare_request(request: Request, finish: Callable[[Report], _T]) -> _T:
    """Compare what a request holds and pass the report to `finish`, both in a worker thread."""
    site = site_of(request)
    if await _is_form(request):
        return await use_form(
            request,
            lambda form: finish(compare_pasted(form.to_options(), site, [*form.files.values()])),
        )
    body = await request.body()
    return await site.run(
        lambda: finish(compare_pasted(CompareRequest.model_validate(parse_json(body)), site)),
        len(body),
    )


async def use_form(request: Request, use: Callable[[SentForm], _T]) -> _T:
    """Read a request's form, and `use` it in a worker thread."""
    site = site_of(request)
    most = site.settings.max_upload_bytes
    async with request.form(max_files=MOST_FILES, max_fields=200, max_part_size=most) as form:
        texts = _read_texts(form)
        # A file's size says nothing of its size unpacked. The page sends `from` to reuse files.
        has_files = "from" in texts or any(_files_of(form, name) for name in FILE_FIELDS)
        size = None if has_files else sum(len(text) for sent in texts.values() for text in sent)

        def job() -> _T:
            files = {
                name: [
                    Upload(one.filename or name, one.file.read()) for one in _files_of(form, name)
                ]
                for name in FILE_FIELDS
            }
            return use(SentForm(texts, files))

        return await site.run(job, size)


async def _is_form(request: Request) -> bool:
    kind = request.headers.get("content-type", "").lower()
    if kind.startswith("application/x-www-form-urlencoded"):  # as `curl -d` calls JSON too
        return not (await request.body()).lstrip().startswith(b"{")
    return kind.startswith("multipart/form-data")


def _files_of(form: FormData, name: str) -> list[UploadFile]:
    """A field's files, less the one with no name or content that an unused input sends."""
    files = [file for file in form.getlist(name) if isinstance(file, UploadFile)]
    return [file for file in files if file.filename or file.size]


def _read_texts(form: FormData) -> dict[str, list[str]]:
    """Gather each text field's values. Blank ones are left out, to take their defaults."""
    texts: dict[str, list[str]] = {}
    for key, value in form.multi_items():
        if value == "" or (key in FILE_FIELDS and not isinstance(value, str)):
            continue
        if not isinstance(value, str):
            raise Error(f"{key[:60]!r} takes no file", fix="send files as `file` and `fileB`")
        # Text may come under a file's name, as curl -F 'file=<results.csv' sends it.
        texts.setdefault(FILE_FIELDS.get(key, key), []).append(value)
    return texts


def _parse_compound(key: str, texts: Sequence[str]) -> Any:
    """Have `Policy` parse a list, a pair or a mapping that is written as on the command line."""
    name = COMPOUND_OPTIONS[key]
    field = Policy.model_fields[name]
    # A flag of the command line, such as --column 'output_b=new text', may be pasted as it stands.
    as_flag = re.compile(rf"^{flag_of(name, field)} +('?)(.*)\1$")
    lines = [as_flag.sub(r"\2", line.strip()) for line in "\n".join(texts).splitlines()]
    written = list(filter(None, lines)) if is_repeatable(field) else texts[-1]
    try:
        value = getattr(Policy(**{name: written}), name)
    except Error as error:
        raise refusal_of(error, field=key) from None
    return {role: text.strip() for role, text in value.items()} if type(value) is dict else value

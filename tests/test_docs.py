"""The manual's examples run and print what it quotes, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import shiftmap

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GUIDES = sorted((ROOT / "docs" / "guides").glob("*.md"))
END_OF_BLOCK = "<end of block>"
BLOCK = re.compile(r"^```(python|sh|text|yaml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FENCED = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def as_python(language, code, keeps_folder):
    """One script for a page, so that its Python blocks share names and all keep their order."""
    if language == "python":
        return code
    checked = re.sub(r"^(.*?)\s+# exits (\d)$", r"s=0; \1 || s=$?; test $s = \2", code, flags=re.M)
    if keeps_folder:  # a guide is typed into one shell
        checked = f'top=$PWD; cd "$(cat .folder || echo .)"\n{checked}pwd > "$top/.folder"\n'
    checked += f"echo '{END_OF_BLOCK}'"
    return f"__import__('subprocess').run(['bash', '-exc', {checked!r}], check=True)\n"


def list_examples(page):
    return [block for block in BLOCK.findall(page.read_text()) if block[0] in ("python", "sh")]


def is_quoted(quote, printed):
    """Whether the parts of a quotation, between its lines of `...`, were printed in that order."""
    parts = (" ".join(part.split()) for part in re.split(r"^\.\.\.$", quote, flags=re.M))
    return bool(re.search(".*".join(map(re.escape, parts)), " ".join(printed.split())))


@pytest.mark.heavy
@pytest.mark.parametrize("page", list(filter(list_examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    ignored = shutil.ignore_patterns(".shiftmap")
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=ignored)
    script = tmp_path / "page.py"
    script.write_text("\n".join(as_python(*block, page in GUIDES) for block in list_examples(page)))
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    env |= {"COLUMNS": "100", "OPENAI_BASE_URL": "http://127.0.0.1:9", "OPENAI_API_KEY": "unused"}
    del env["SHIFTMAP_STORE"]
    done = subprocess.run(
        [sys.executable, script], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-3000:]

    # In the README and the guides, a `text` block quotes the `sh` block before it.
    outputs, printed = iter(done.stdout.split(END_OF_BLOCK)), ""
    for language, code in BLOCK.findall(page.read_text()) if page in [PAGES[0], *GUIDES] else ():
        if language == "sh":
            printed = next(outputs)
        elif language == "text":
            assert is_quoted(code, printed), f"{code}\nis not in\n{printed}"


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("page", "code"),
    [
        pytest.param(page, code, id=page.name)
        for page in GUIDES
        for language, code in BLOCK.findall(page.read_text())
        if language == "yaml"
    ],
)
def test_a_guides_yaml_is_from_its_example_or_is_a_suite_for_it(page, code, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    folder = ROOT / re.search(r"^cd (examples/\w+)$", page.read_text(), re.M)[1]
    if not any(code in file.read_text() for file in folder.glob("*.yaml")):
        suite = Path(shutil.copytree(folder, tmp_path / "own"), "shiftmap.yaml")
        suite.write_text(code)
        assert "gpt-4.1-mini" in str(shiftmap.run(suite, dry_run=True))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pages
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", FENCED.sub("", page.read_text())):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []

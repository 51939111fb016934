"""Runs the examples in the README and the manual, each page in order in a scratch root.

console  `$ command` lines, each followed by its output. `...` matches anything.
python   One namespace a page.
c        Compiled and run, if it has a main function.
text     Directly after a python or c block, that block's output.
"""

import contextlib
import doctest
import io
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TCEMU_BUILD", ROOT / "build"))
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
FENCE = re.compile(
    r"^```(?P<language>\w*)\n(?P<body>(?:.*\n)*?)```$"
    r"(?=\s*^```text\n(?P<output>(?:.*\n)*?)```$|)",
    re.MULTILINE,
)
# A command goes on past a backslash at the end of a line, and on lines that begin with "> ".
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*\n(?:> .*\n)*)", re.MULTILINE)


class Block(NamedTuple):
    language: str
    body: str
    output: str | None
    line: int


def blocks_of(text):
    for match in FENCE.finditer(text):
        line = text.count("\n", 0, match.start()) + 1
        yield Block(match["language"], match["body"], match["output"], line)


def assert_output(got, wanted, place):
    got, wanted = (
        "".join(line.rstrip() + "\n" for line in text.strip("\n").splitlines())
        for text in (got, wanted)
    )
    if not doctest.OutputChecker().check_output(wanted, got, doctest.ELLIPSIS):
        pytest.fail(f"{place}\nThe page says:\n{wanted}The output is:\n{got}", pytrace=False)


def run(*command):
    return subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
        check=False,
    )


def run_console(block, place):
    before, *parts = COMMAND.split(block.body)
    assert not before, f"{place}: a console block begins with `$ `"
    commands, outputs = parts[0::2], parts[1::2]
    # One shell for the block, which reports each status and leaves it in $? for the next command.
    report = 'status=$?; printf "\\0%d\\0" $status; (exit $status)\n'
    script = "".join(command.replace("\n> ", "\n") + report for command in commands)
    *results, rest = run("bash", "-c", script).stdout.split("\0")
    assert len(results) == 2 * len(commands), f"{place}: the shell stopped: {rest}"
    for command, wanted, got, status in zip(
        commands, outputs, results[0::2], results[1::2], strict=True
    ):
        assert_output(got, wanted, f"{place}: $ {command}")
        # A page may show a mismatch or a refusal, but only with its message.
        assert int(status) <= (2 if wanted.strip(".\n") else 0), f"{place}: $ {command}{got}"


def run_python(block, place, namespace):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(compile("\n" * block.line + block.body, place, "exec"), namespace)
    return output.getvalue()


def run_c(block, place):
    Path("example.c").write_text(block.body)
    libraries = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-ltcemu", "-lm"]
    if "<tcemu/oracle.h>" in block.body:
        libraries = ["-ltcemu_oracle", *libraries, "-lmpfr", "-lgmp"]
    for command in (
        ["cc", "-std=c11", "-Wall", "-Wextra", "-Werror", "-Iinclude", "example.c", *libraries],
        ["./a.out"],
    ):
        result = run(*command)
        assert result.returncode == 0, f"{place}: {result.stdout}"
    return result.stdout


def run_page(text, name):
    namespace = {"__name__": "__main__"}
    for block in blocks_of(text):
        place = f"{name}:{block.line}"
        if block.language == "console":
            run_console(block, place)
            continue
        if block.language == "python":
            output = run_python(block, place, namespace)
        elif block.language == "c" and "int main(" in block.body:
            output = run_c(block, place)
        else:
            continue
        if block.output is not None:
            assert_output(output, block.output, place)


@pytest.fixture
def scratch_root(tmp_path, monkeypatch):
    for entry in ROOT.iterdir():
        if entry.name != "build":
            (tmp_path / entry.name).symlink_to(entry)
    (tmp_path / "build").symlink_to(BUILD)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{BUILD}:{Path(sys.executable).parent}:{os.environ['PATH']}")


@pytest.mark.usefixtures("scratch_root")
@each_page
def test_examples_give_what_the_page_says(page):
    run_page(page.read_text(), page.name)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"`.*?`", "", FENCE.sub("", page.read_text()))
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / (path or page.name)
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append((path, anchor))
    assert broken == []


def test_the_pages_that_the_code_names_exist():
    kinds = {".c", ".h", ".py", ".txt"}
    folders = "bench", "examples", "include", "models", "src", "tests", "validate"
    files = [file for name in folders for file in (ROOT / name).rglob("*") if file.suffix in kinds]
    named = {page for file in files for page in re.findall(rb"docs/[\w/-]+\.md", file.read_bytes())}
    assert named
    assert [page for page in named if not (ROOT / page.decode()).exists()] == []


@pytest.mark.usefixtures("scratch_root")
@pytest.mark.parametrize(
    "text",
    [
        "```console\n$ echo 1\n2\n```\n",
        "```console\n$ false\n```\n",
        "```console\n$ no-such-command\n...found\n```\n",
        "```python\nprint(1)\n```\n\n```text\n2\n```\n",
        "```c\nint main(void) { return 1; }\n```\n",
    ],
)
def test_a_wrong_page_fails(text):
    with pytest.raises((AssertionError, pytest.fail.Exception)):
        run_page(text, "page")

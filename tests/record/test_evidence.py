"""The evidence that `tcemu list` and the manual claim, and the runs that the counts stand for."""

import json
import os
import re
import subprocess
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from safetensors import safe_open

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TCEMU_BUILD", ROOT / "build"))
RECORDINGS = ROOT / "validate/recordings"


def rows_of(name):
    lines = Path(__file__).with_name(name).read_text().splitlines()
    return [tuple(map(str.strip, line.split("|"))) for line in lines if line and line[0] != "#"]


def listed(*gpu):
    return json.loads(subprocess.check_output([BUILD / "tcemu", "list", "--json", *gpu]))


@pytest.fixture(scope="module")
def entries():
    return {
        (model["model"], entry["instruction"]): entry | {"vendor": model["vendor"]}
        for model in listed()["models"] + listed()["assumed_models"]
        if model["vendor"] != "reference"
        for entry in listed(model["model"])["instructions"]
    }


def claim(entry):
    """The number of results and the card with which a recorded entry's source begins."""
    if entry["evidence"] != "recorded":
        return 0, ""
    count, card = re.match(r"([\d,]+) results from an? (.*?) \(", entry["source"]).groups()
    return int(count.replace(",", "")), card


def by_digest(entry):
    return "compared by its published digests" in entry["source"]


def expand(pattern):
    braces = re.fullmatch(r"(.*?)\{(.*?)\}(.*)", pattern)
    if not braces:
        return [pattern]
    return [braces[1] + word + rest for word in braces[2].split(",") for rest in expand(braces[3])]


def matches(cell, name):
    patterns = re.findall("`(.*?)`", cell)
    return any(fnmatchcase(name, each) for pattern in patterns for each in expand(pattern))


def test_every_instruction_has_the_evidence_that_is_listed_for_it(entries):
    rows = rows_of("evidence.txt")
    found = Counter()
    for (model, name), entry in entries.items():
        row = next((row for row in rows if row[0] == model and matches(row[1], name)), None)
        assert row, f"no row has {model}'s {name}"
        said = row[3], int(row[4].replace(",", "")), row[5]
        assert said == (entry["evidence"], *claim(entry)), f"{model} {name}"
        found[row] += 1
    assert found == {row: int(row[2]) for row in rows}


def test_the_manual_sums_up_each_model(entries):
    page = (ROOT / "docs/results/validation.md").read_text()
    table = [[cell.strip() for cell in line.split("|")[1:-1]] for line in page.splitlines()]
    for model in {model for model, _ in entries}:
        own = [entry for key, entry in entries.items() if key[0] == model]
        marks = Counter(entry["evidence"] for entry in own)
        if "assumed" in marks:
            assert marks.keys() == {"assumed"}
            continue
        claims = sorted(claim(entry) for entry in own if entry["evidence"] == "recorded")
        extremes = dict.fromkeys(f"{count:,}" for count, _ in claims[:1] + claims[-1:])
        counts = [str(marks[mark]) for mark in ("recorded", "literature", "inferred")]
        cards = ", ".join(sorted({card for _, card in claims}))
        assert [model, *counts, " to ".join(extremes), cards] in table


def by_stream(entry):
    return "(tcemu record" in entry["source"]


def test_the_streamed_counts_are_those_of_the_shipped_logs(entries):
    """A log may have several rounds, and the last may be cut short. The smallest sum is claimed."""
    runs = {}
    for path in RECORDINGS.glob("*-stream.txt"):
        log, sums = path.read_text(), Counter()
        for name, count, differ in re.findall(r"^(\S+) +(\d+) results, (\d+) differ", log, re.M):
            assert differ == "0"
            sums[name] += int(count)
        model, card = re.search("model: (.*)", log)[1], path.name.removesuffix("-stream.txt")
        runs |= {(model, name): (min(sums.values()), card.upper()) for name in sums}
    assert {key: claim(entry) for key, entry in entries.items() if by_stream(entry)} == runs
    assert min(claim(entry)[0] for key, entry in entries.items() if key[0] == "hopper") >= 1e9


def test_the_other_nvidia_counts_are_those_of_the_published_sets(entries, published):
    runs = {}
    for path in published.glob("*/*.safetensors"):
        with safe_open(path, "numpy") as file:
            metadata = file.metadata()
            tiles, m, n = file.get_slice("d").get_shape()
        card = metadata["device"].removeprefix("NVIDIA ").removeprefix("GeForce ")
        runs[listed(card)["model"], metadata["instruction"]] = tiles * m * n, card
    claims = {
        key: claim(entry)
        for key, entry in entries.items()
        if entry["vendor"] == "NVIDIA" and entry["evidence"] == "recorded"
        if not by_digest(entry) and not by_stream(entry)
    }
    assert claims == {key: run for key, run in runs.items() if not by_stream(entries[key])}


def test_the_counts_compared_by_digest_add_up_to_the_listed_runs(entries):
    """Of these, only digests are published, so there is no file to count."""
    runs, claims = Counter(), Counter()
    for card, *_, count in rows_of("digest_runs.txt"):
        runs[card] += int(count.replace(",", ""))
    for count, card in map(claim, filter(by_digest, entries.values())):
        claims[card] += count
    assert claims == runs


def test_the_shipped_recordings_are_small_and_say_where_they_are_from():
    assert sum(path.stat().st_size for path in RECORDINGS.rglob("*") if path.is_file()) < 8e6
    for path in (RECORDINGS / "h100-compact").iterdir():
        with safe_open(path, "numpy") as file:
            assert file.metadata().keys() >= {"version", "device", "driver", "toolkit"}

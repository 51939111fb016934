"""The files in an archive, and the way between the archive and a folder that has them."""

import json
import re
import shutil
import zipfile
import zlib
from pathlib import Path
from typing import Any

from .._files import replacing

FORMAT, VERSION = "tcemu-archive", 1

ABOUT = "about.json"
SUMMARY = "summary.txt"
INSTRUCTIONS = "instructions"
STREAM = "stream.txt"
MISMATCHES = "mismatches"
SWEEP = "cublas.json.xz"
PLANS = "plans.txt"
PRODUCTS = "products.jsonl"
OPERATORS = "operators.jsonl"

MOST_FILES = 20000
MOST_BYTES = 2 << 30
MOST_TEXT_BYTES = 64 << 20  # of each file but the instructions' recordings

_SINGLE_FILES = ABOUT, SUMMARY, STREAM, SWEEP, PLANS, PRODUCTS, OPERATORS
_RECORDING = re.compile(rf"({INSTRUCTIONS}|{MISMATCHES}/[0-9]+)/\w[\w.:]*\.safetensors", re.ASCII)


class ArchiveError(Exception):
    """The file is no archive that can be opened."""


def _belongs(name: str) -> bool:
    return name in _SINGLE_FILES or bool(_RECORDING.fullmatch(name))


def names_in(folder: Path) -> list[str]:
    return sorted(filter(_belongs, (x.relative_to(folder).as_posix() for x in folder.rglob("*"))))


def pack(folder: Path, archive: Path) -> None:
    """A step may be writing meanwhile. No owner or time of a file is kept."""
    with replacing(archive) as file, zipfile.ZipFile(file, "w") as packed:
        for name in names_in(folder):
            content, member = (folder / name).read_bytes(), zipfile.ZipInfo(name)
            member.external_attr = 0o644 << 16
            if not name.endswith((".safetensors", ".xz")):
                content = content[: content.rfind(b"\n") + 1]
                member.compress_type = zipfile.ZIP_DEFLATED
            packed.writestr(member, content)


def _read_about(packed: zipfile.ZipFile) -> dict[str, Any]:
    about = None
    if ABOUT in packed.namelist():
        _check_size(packed.getinfo(ABOUT))
        with packed.open(ABOUT) as file:
            about = json.loads(file.read(MOST_TEXT_BYTES))
    if not isinstance(about, dict) or about.get("format") != FORMAT:
        raise ValueError("it is no archive from `tcemu record --all`")
    if about.get("version") != VERSION:
        raise ValueError(f"it has version {about.get('version')}, and this tcemu reads {VERSION}")
    return about


def _check_size(member: zipfile.ZipInfo) -> None:
    # zipfile keeps to the stated size only for these methods.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{member.filename} is compressed by another method than deflate")
    if member.filename in _SINGLE_FILES and member.file_size > MOST_TEXT_BYTES:
        raise ValueError(f"its {member.filename} has over {MOST_TEXT_BYTES >> 20} MiB")


def _check_members(members: list[zipfile.ZipInfo]) -> None:
    for member in members:
        if not _belongs(member.filename):
            raise ValueError(f"it holds '{member.filename[:100]}', which is no file of an archive")
        _check_size(member)
    if len(members) > MOST_FILES or sum(each.file_size for each in members) > MOST_BYTES:
        raise ValueError(f"it unpacks to over {MOST_FILES} files or {MOST_BYTES >> 30} GiB")


def unpack(archive: Path, folder: Path) -> dict[str, Any]:
    """Returns about.json. It writes only plain files of known names, and replaces none."""
    try:
        with zipfile.ZipFile(archive) as packed:
            about = _read_about(packed)
            _check_members(packed.infolist())
            for member in packed.infolist():
                path = folder / member.filename
                path.parent.mkdir(parents=True, exist_ok=True)
                with packed.open(member) as source, path.open("xb") as copy:
                    shutil.copyfileobj(source, copy)
            return about
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise ArchiveError(f"{archive}: {error}") from None

"""`tcemu generate`: loads a model by its name or folder, and runs compare_generation."""

import argparse
import importlib.util
import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from ._card import share_tables
from ._command import fail
from ._command_line import Parser, setting
from ._terminal import printable
from ._units import model


def _names(text: str) -> list[str]:
    return [each.strip() for each in text.split(",")]


def _sizes(text: str) -> list[int]:
    if not all(each.isdecimal() and int(each) for each in _names(text)):
        raise argparse.ArgumentTypeError(f"takes whole numbers from 1, as in 1,8, not '{text}'")
    return list(map(int, _names(text)))


def parser() -> argparse.ArgumentParser:
    """src/cli/generate.c has the same options, with their help."""
    made = Parser("generate")
    add = made.add_argument
    add("model", metavar="MODEL")
    add("texts", metavar="PROMPT", nargs="*", default=[])
    add("--gpu", type=_names, action="extend")
    add("--batch-size", type=_sizes, action="extend")
    add("--format", action="append")
    add("--type", choices=("bf16", "f16", "f32"))
    add("--max-new-tokens", type=int)
    add("--prompts", type=Path, action="append", default=[])
    add("--chat", action="store_true")
    add("--setting", type=setting, action="append", default=[])
    add("--seed", type=int)
    add("--variants", type=int)
    add("--plan-table", type=Path, action="append", default=[])
    add("--html", type=Path)
    add("--trust-remote-code", action="store_true")
    add("--threads", type=int)
    add("--json", action="store_true")
    add("-q", "--quiet", action="store_true")
    return made


def _json_lines(lines: list[str]) -> Iterator[Any]:
    for number, line in enumerate(lines, 1):
        try:
            yield from [json.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            raise ValueError(f"line {number}: {error.msg}") from None


def _prompt_in(record: Any) -> Any:
    """Data sets keep a prompt under one of a few names."""
    if not isinstance(record, dict):
        return record
    return next((record[key] for key in ("messages", "prompt", "text") if key in record), record)


def _read_prompts(path: Path) -> list[Any]:
    data, kind = path.read_bytes(), path.suffix.lower()
    try:
        # It goes by the byte-order mark, with which Windows saves UTF-8 and UTF-16.
        text = data.decode(json.detect_encoding(data))
        lines = re.split("\r\n|\r|\n", text)
        if kind == ".json":
            found = json.loads(text)
        else:
            found = list(_json_lines(lines) if kind == ".jsonl" else filter(str.strip, lines))
    except UnicodeError:
        raise ValueError(f"{path}: not UTF-8 or UTF-16 text") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if not isinstance(found, list) or not found:
        raise ValueError(f"{path}: expected a list of prompts, and found none")
    # A list of messages is one conversation.
    is_one = all(isinstance(each, dict) and "role" in each for each in found)
    return [found] if is_one else list(map(_prompt_in, found))


def _value(text: str) -> Any:
    try:
        return json.loads(text.lower() if text in ("True", "False") else text)
    except ValueError:
        return text


def _check_page(path: Path, prompts: list[Path]) -> None:
    """Before the work, which a bad path would lose. Only trying tells, and it changes nothing."""
    existed = path.exists()
    if existed and any(map(path.samefile, prompts)):
        raise ValueError(f"{path}: the page would replace the prompts")
    try:
        path.open("a").close()
    except OSError as error:
        raise ValueError(f"{path}: cannot be written: {error.strerror}") from None
    if not existed:
        path.resolve().unlink()


def _formats(texts: list[str]) -> list[str]:
    """A comma comes before another format, or before one of a recipe's options."""
    from .torch._generation._inputs import TYPES
    from .torch._generation._study import is_format, read_format

    found: list[str] = []
    for text in texts:
        for index, part in enumerate(_names(text)):
            found.append(f"{found.pop()},{part}" if index and not is_format(part) else part)
    for each in found:
        read_format(each, TYPES["f32"])
    return found


def _load(given: argparse.Namespace) -> tuple[Any, Any]:
    import transformers

    from .torch._generation._inputs import TYPES

    if given.model.startswith((".", "/")) and not os.path.isdir(given.model):
        raise ValueError(f"{given.model}: no such folder")
    if given.quiet or not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    # Left unsaid, transformers would offer to run the model's code.
    trust = {"trust_remote_code": given.trust_remote_code}
    try:
        config = transformers.AutoConfig.from_pretrained(given.model, **trust)
        kind = "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"
        loaded = getattr(transformers, kind).from_pretrained(
            given.model, dtype=TYPES.get(given.type, "auto"), **trust
        )
        return loaded, transformers.AutoTokenizer.from_pretrained(given.model, **trust)
    except Exception as error:  # The reader of each kind of file has errors of its own.
        where = "" if os.path.isdir(given.model) else " from the Hub, and it is no folder"
        raise ValueError(f"cannot load the model '{given.model}'{where}. {error}") from None


def _compare(given: argparse.Namespace) -> None:
    prompts = given.texts + [each for path in given.prompts for each in _read_prompts(path)]
    if not prompts:
        parser().error("give a prompt after the model, or --prompts FILE")
    for gpu in given.gpu or ():
        model(gpu)
    if given.gpu:
        share_tables(given.gpu, given.plan_table)  # To fail before a model is downloaded.
    if given.html:
        _check_page(given.html, given.prompts)
    if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
        fail("`tcemu generate` needs more packages: pip install torch transformers")
    from .torch import compare_generation

    named = {
        "gpus": given.gpu and list(dict.fromkeys(given.gpu)),
        "batch_sizes": given.batch_size,
        "formats": given.format and _formats(given.format),
        "plan_tables": given.plan_table,
        "progress": False if given.quiet else None,
        **{x: getattr(given, x) for x in ("max_new_tokens", "chat", "seed", "variants", "threads")},
    }
    options = {key: _value(text) for key, text in given.setting}
    options |= {name: value for name, value in named.items() if value is not None}
    report = compare_generation(*_load(given), prompts, **options)
    try:
        text, encoding = report.to_json() if given.json else str(report), sys.stdout.encoding
        print(text.encode(encoding, "backslashreplace").decode(encoding))
    finally:
        if given.html:
            report.to_html(given.html)


def main(arguments: list[str]) -> NoReturn:
    try:
        _compare(parser().parse_intermixed_args(arguments))
    except (ImportError, OSError, TypeError, ValueError) as error:
        # A message may quote a model's files.
        text = str(error).replace("the argument `trust_remote_code=True`", "--trust-remote-code")
        fail("\n".join(map(printable, text.splitlines())))
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(0)

"""`tcemu record --all` on a mock T4, and `tcemu validate` on the file that it saves."""

import getpass
import hashlib
import json
import lzma
import os
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import torch

import tcemu
from tcemu._archive import draws, instructions, layout, needs, on_cpu
from tcemu._archive.job import Job
from tcemu._archive.report import Report
from tcemu._archive.validate import validate

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TCEMU_BUILD", ROOT / "build")).resolve()
T4 = {
    "LD_LIBRARY_PATH": str(BUILD / "tests/mock"),
    "MOCK_SM": "75",
    "MOCK_MODEL": "turing",
    "MOCK_NAME": "Tesla T4",
    "TCEMU_PYTHON": sys.executable,
}
RECORD = BUILD / "tcemu", "record", "--all", "--cases", "1"
VALIDATE = BUILD / "tcemu", "validate"
STEPS = (
    "instructions", "cuBLAS sweep", "products", "operators", "plan table", "products check",
    "operators check", "stream",
)  # fmt: skip


def run(folder, *command, **variables):
    environment = os.environ | T4 | {"TMPDIR": str(folder)} | variables
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300
    )


def files_of(archive):
    with zipfile.ZipFile(archive) as packed:
        return {name: packed.read(name) for name in packed.namelist()}


def write(archive, files, **options):
    with zipfile.ZipFile(archive, "w", **options) as packed:
        for name, content in files.items():
            packed.writestr(name, content)
    return archive


def steps_of(text):
    return {each["step"]: (each["status"], each["text"]) for each in json.loads(text)["steps"]}


def assert_nothing_is_private(files, folder):
    texts = [lzma.decompress(x) if name.endswith(".xz") else x for name, x in files.items()]
    everything = b"\n".join(texts)
    for word in folder.name, str(ROOT), sys.prefix, getpass.getuser(), socket.gethostname():
        assert len(word) < 4 or word.encode() not in everything


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    (folder / "tesla-t4.zip").write_text("an earlier one")
    done = run(folder, sys.executable, ROOT / "tests/python/record_on_mock_t4.py")
    assert done.stdout.split() == ["0", "2"], done.stderr
    return folder / "tesla-t4-2.zip"


@pytest.fixture
def files(recorded):
    return files_of(recorded)


@pytest.fixture
def check(tmp_path, capsys):
    """Validates in this process, which has PyTorch already."""

    def checked(files, output=None):
        status = validate(write(tmp_path / "t4.zip", files), output, Report("json"))
        return status, steps_of(capsys.readouterr().out)

    return checked


@pytest.fixture
def no_pytorch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hiding")
    (folder / "torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    return {"PYTHONPATH": f"{folder}:{Path(tcemu.__file__).parents[1]}"}


def test_one_command_records_and_checks_everything(recorded, files):
    printed = recorded.with_name("text.out").read_text()
    steps = steps_of(files["about.json"])
    assert {name: status for name, (status, _) in steps.items()} == dict.fromkeys(STEPS, "ok")
    assert steps["products check"][1] == "1 of 2 match (recorded 1 of 1, assumed 0 of 1)"
    assert "not modelled, 1 of 1 differ: turing_fp16_s1688gemm_fp16_256x128" in printed
    heading, rows = files["summary.txt"].decode().split("\n", 1)
    assert heading.startswith("Tesla T4: capability 7.5, driver's CUDA 12.4, tcemu ")
    assert f"PyTorch {torch.__version__}, cuDNN 91000, cuBLAS 12.6.4" in heading
    assert rows in printed
    assert_nothing_is_private(files, recorded.parent)
    assert recorded.with_name("tesla-t4.zip").read_text() == "an earlier one"
    assert not list(recorded.parent.glob("*tcemu*"))


def test_it_is_checked_elsewhere_and_its_plans_are_used(files, check, tmp_path):
    status, steps = check(files, tmp_path / "t4")
    on_card = steps_of(files["about.json"])
    assert status == 0
    assert steps.pop("stream") == ("ok", "as logged on the card, " + on_card["stream"][1])
    assert steps == {x: on_card[x] for x in ("instructions", "products check", "operators check")}
    x = torch.zeros(16, 1004, dtype=torch.float16)
    choice = tcemu.library_plan(x, x.t(), gpu="t4", plan_tables=tmp_path / "t4/plans.txt")
    assert (choice.evidence, choice.instruction.name[:10]) == ("recorded", "mma.m8n8k4")
    assert "unpack it" in run(tmp_path, BUILD / "tcemu", "cublas", "--plan-table", "t4.zip").stderr
    with pytest.raises(ValueError, match=r"archive has one as plans\.txt"):
        tcemu.library_plan(x, x.t(), gpu="t4", plan_tables=tmp_path / "t4.zip")


def test_plans_that_the_cards_machine_could_not_make_are_made_here(files, check, tmp_path):
    plans = files.pop("plans.txt")
    del files["operators.jsonl"]
    assert check(files, tmp_path / "t4")[0] == 0
    assert (tmp_path / "t4/plans.txt").read_bytes() == plans


def test_with_no_time_for_witnesses_there_is_a_table_that_claims_nothing(recorded, tmp_path):
    layout.unpack(recorded, tmp_path)
    findings = []
    on_cpu.build_plans(Job(tmp_path, "Tesla T4", 0, findings.append, deadline=0))
    assert findings[0].text.endswith("with no time for the rest; plans of calls: 2 assumed")
    assert "plan recorded" not in (tmp_path / "plans.txt").read_text()


def test_results_are_replayed_and_not_taken_on_trust(files, check):
    name = "instructions/mma.m16n8k8.f32.f16.f16.f32.safetensors"
    files[name] = files[name][:-1] + bytes([files[name][-1] ^ 1])
    files["plans.txt"] = files["plans.txt"].replace(b"plan assumed", b"plan recorded")
    del files["operators.jsonl"]
    status, steps = check(files)
    assert (status, steps["instructions"][0]) == (1, "DIFFERS")
    assert steps["products check"] == ("DIFFERS", "1 of 2 match (recorded 1 of 2)")


def test_nothing_is_lost_when_steps_go_wrong(recorded):
    files = files_of(recorded.with_name("troubled.zip"))
    steps = steps_of(files["about.json"])
    assert steps_of(recorded.with_name("json.out").read_text()) == steps
    assert steps["instructions"][0] == "ok"
    assert steps["cuBLAS sweep"][1].endswith("0 witnesses; then ImportError: cannot open ...")
    assert steps["products"] == ("FAILED", "its process ended: Killed")
    assert steps["operators"] == ("FAILED", "1 calls recorded; then interrupted")
    assert steps["plan table"] == ("unchecked", "not reached")
    assert len(json.loads(lzma.decompress(files["cublas.json.xz"]))["lines"]) == 1
    assert len(files["operators.jsonl"].splitlines()) == 1
    assert_nothing_is_private(files, recorded.parent)


def test_asking_the_driver_ends_whatever_the_process_does_with_sigterm(tmp_path):
    """Waiting for a worker that ignores it hangs only now and then, so this asks many times."""
    script = (
        "import signal; from tcemu._recorder.driver import ask_apart, ask_driver\n"
        "signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
        "print(*{ask_apart(ask_driver).name for _ in range(100)})"
    )
    assert run(tmp_path, sys.executable, "-c", script).stdout == "Tesla T4\n"


def test_a_driver_that_crashes_is_reported(tmp_path):
    script = (
        "import os; from tcemu._archive import command; from tcemu._recorder import driver\n"
        "driver.ctypes.CDLL = lambda _: os._exit(1)\n"
        "command.main('record', 'text', '', '600', '0', '1')"
    )
    done = run(tmp_path, sys.executable, "-c", script)
    assert (done.returncode, "driver crashed" in done.stderr) == (2, True), done.stderr
    assert not list(tmp_path.iterdir())


def test_without_pytorch_it_says_so_first_and_stops_in_time(tmp_path, no_pytorch):
    done = run(tmp_path, *RECORD, "--seconds", "2", **no_pytorch)
    assert done.returncode == 2
    assert done.stdout.splitlines()[1:4] == [
        "Left out: cuBLAS sweep, products, operators.",
        "    PyTorch is not installed",
        "Recording to tesla-t4.zip for up to 2 s. You can interrupt it and keep what it has.",
    ]


def test_a_run_that_is_killed_leaves_a_whole_file(tmp_path, no_pytorch):
    environment = os.environ | T4 | no_pytorch | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(RECORD, cwd=tmp_path, env=environment, stdout=subprocess.PIPE) as process:
        next(line for line in process.stdout if line.startswith(b"instructions"))
        process.kill()
    done = run(tmp_path, *VALIDATE, "tesla-t4.zip", **no_pytorch)
    assert done.returncode == 0
    assert "8,000 results of 51 instructions compared, 0 differ" in done.stdout
    assert "Not finished on the card: cuBLAS sweep, products, operators." in done.stdout


def test_a_card_without_a_model_is_recorded_all_the_same(tmp_path, no_pytorch):
    done = run(tmp_path, *RECORD, MOCK_SM="71", MOCK_NAME="New", **no_pytorch)
    assert "Left out: stream.\n    tcemu has no model for 'sm_71'" in done.stdout
    assert "15 instructions have no model" in done.stdout
    assert sum(name.startswith("instructions/") for name in files_of(tmp_path / "new.zip")) == 15


def test_what_cannot_be_compared_without_pytorch_does_not_pass(recorded, tmp_path, no_pytorch):
    (tmp_path / "zipfile.py").write_text("raise SystemExit('a stranger left this here')")
    done = run(tmp_path, *VALIDATE, recorded, "--json", **no_pytorch)
    steps = steps_of(done.stdout)
    assert (done.returncode, steps["instructions"][0]) == (2, "ok")
    assert steps["products check"] == ("unchecked", "PyTorch is not installed")


def test_an_older_pytorch_records_but_does_not_compare(monkeypatch):
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.9.0+cu126"))
    assert not needs.pytorch("2.7")
    assert needs.to_compare("Tesla T4") == "PyTorch 2.9.0+cu126 is older than 2.11"


def test_a_stream_keeps_its_mismatches(tmp_path, monkeypatch):
    for name, value in (T4 | {"MOCK_KEY": "nan", "MOCK_VALUE": "quiet"}).items():
        monkeypatch.setenv(name, value)
    whole, one = instructions._run_record, "--instruction=mma.m16n8k8.f32.f16.f16.f32"
    monkeypatch.setattr(instructions, "_run_record", lambda *given: whole(*given, one))
    findings = []
    job = Job(tmp_path, "Tesla T4", 0, findings.append, deadline=0)
    instructions.stream(job)
    instructions.check_stream(job)
    assert [each.status for each in findings[-2:]] == ["DIFFERS", "DIFFERS"]
    assert findings[-1].text.endswith("of the 100 kept, 100 differ here")
    assert sum(name.startswith("mismatches/1/") for name in layout.names_in(tmp_path)) == 1


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ([*RECORD, "-o", "mine.zip"], "mine.zip exists already"),
        ([*RECORD, "-o", "missing/t4.zip"], "missing/t4.zip"),
        ([*RECORD, "-o", "t4"], "ends in .zip"),
        ([*RECORD, "--stream", "1e9"], "--all goes only with"),
        ([*RECORD, "--device", "1"], "CUDA_VISIBLE_DEVICES"),
        ([*RECORD[:2], "--seconds", "5"], "goes with --all"),
        (["env", "MOCK_SM=0", *RECORD], "no NVIDIA GPU found"),
        ([*VALIDATE, "mine.zip"], "mine.zip: File is not a zip file"),
        ([*VALIDATE, "mine.zip", "-o", "."], "is no empty folder"),
        ([*VALIDATE, "mine.zip", "--gpu", "t4"], "unpack it"),
        ([*VALIDATE, ".", "-o", "t4"], "goes with a .zip"),
    ],
)
def test_bad_requests_name_their_cause_and_change_nothing(tmp_path, command, words):
    (tmp_path / "mine.zip").write_text("mine")
    done = run(tmp_path, *command)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr
    assert [(x.name, x.read_text()) for x in tmp_path.iterdir()] == [("mine.zip", "mine")]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("../outside", "", "no file of an archive"),
        ("instructions/../../outside.safetensors", "", "no file of an archive"),
        ("torch.py", "", "no file of an archive"),
        ("about.json", "[]", "no archive from"),
        ("about.json", '{"format": "tcemu-archive", "version": 2}', "version 2.*reads 1"),
        ("plans.txt", " " * 20000, "plans.txt has over"),
    ],
    ids=lambda value: value[:20],
)
def test_a_strange_file_is_not_unpacked(files, check, tmp_path, monkeypatch, name, content, words):
    monkeypatch.setattr(layout, "MOST_TEXT_BYTES", 10000)
    with pytest.raises(layout.ArchiveError, match=words):
        check(files | {name: content}, tmp_path / "t4")
    assert [each.name for each in tmp_path.iterdir()] == ["t4.zip"]


def test_a_files_code_is_not_run_and_its_sizes_are_limited(files, check, tmp_path):
    case = json.loads(files["operators.jsonl"].splitlines()[0])
    files["operators.jsonl"] = json.dumps(case | {"code": f"open('{tmp_path}/ran', 'w')"})
    files["products.jsonl"] = files["products.jsonl"].replace(b'"m": 16', b'"m": 1000000')
    status, steps = check(files)
    assert (status, (tmp_path / "ran").exists()) == (2, False)
    assert steps["operators check"][1].startswith("line 1 is no call that tcemu draws")
    assert "larger calls" in steps["products check"][1]


def test_the_draw_of_operators_stays_as_stored_archives_have_it():
    text = json.dumps(draws.operator_cases(0))
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "0cc905890cdd6fce"

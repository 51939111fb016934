"""Which runs of a comparison get a user's plan table, in the program and in Python."""

from pathlib import Path

import numpy as np
import pytest

package = pytest.importorskip("tcemu")

# explain does not think of this chunk by itself.
PLAN = "chain,split_chunk=100,reduction=serial"


@pytest.fixture(autouse=True)
def data(tcemu, rng):
    a, b = (rng.standard_normal(shape).astype(np.float16) for shape in [(12, 1000), (1000, 20)])
    np.save("a.npy", a)
    np.save("b.npy", b)
    return a, b


def table_of(card, path="mine.txt"):
    Path(path).write_text(
        f"tcemu-cublas-table 1\nname {card}\nlibrary Mine\n"
        f"plan recorded matrix {PLAN.removeprefix('chain,')}\n"
        "points 12\ncalls f16/plain/nn\n0 a *x20x1000\n"
    )
    return path


def served(report):
    return [x["label"] for x in report["runs"] if "Mine" in (x.get("plan") or {}).get("source", "")]


@pytest.mark.parametrize(
    ("card", "gpus", "owner"),
    [
        ("Tesla T4", "h100,t4", "t4"),
        ("Tesla T4", "rtx2060,t4,turing", "t4"),
        ("Tesla T4", "rtx2060,sm_75", "sm_75"),
        ("A100-SXM4-40GB", "a100,A100-SXM4-40GB", "A100-SXM4-40GB"),
        ("NVIDIA H100 PCIe", "h100,H100-PCIe", "H100-PCIe"),
        ("Tesla T4", "rtx2060", "rtx2060"),  # As for one product, the user has chosen.
    ],
)
def test_drift_gives_a_table_to_its_own_card(tcemu, data, card, gpus, owner):
    report = tcemu.json(
        f"drift --gpu {gpus} --plan cublas --plan-table", table_of(card), "a.npy b.npy"
    )
    assert served(report) == [owner]
    runs = package.drift(*data, gpus=gpus.split(","), plan="cublas", plan_tables="mine.txt").runs
    evidence = [x["plan"]["evidence"] for x in report["runs"]]
    assert [run.plan_evidence for run in runs.values()] == evidence


def test_several_tables_go_with_the_usual_gpus_and_with_other_plans(tcemu):
    tables = f"--plan-table {table_of('Tesla T4')} --plan-table {table_of('A100', 'a100.txt')}"
    report = tcemu.json(f"drift --plan bare --plan cublas {tables} a.npy b.npy")
    assert served(report) == ["t4 cublas", "a100 cublas"]
    tcemu.refuses(f"drift {tables} a.npy b.npy", saying="needs --plan cublas")


@pytest.mark.parametrize(
    ("card", "gpus"),
    [("Tesla T4", "v100,h100"), ("RTX 3090", "a100,h100"), ("NVIDIA H100 PCIe", "a100,h100")],
)
def test_a_table_for_none_of_the_gpus_is_refused(tcemu, data, card, gpus):
    saying = f"{table_of(card)}: the plan table is for '{card}', which is none of the GPUs"
    tcemu.refuses(
        f"drift --gpu {gpus} --plan cublas --plan-table mine.txt a.npy b.npy", saying=saying
    )
    with pytest.raises(ValueError, match=saying):
        package.drift(*data, gpus=gpus.split(","), plan="cublas", plan_tables="mine.txt")


@pytest.mark.parametrize("card", ["Tesla T4", "Jetson AGX Orin"])
def test_explain_tries_a_tables_plans(tcemu, data, card):
    observed = package.matmul(*data, gpu=card, plan=PLAN, out_format="f16")
    np.save("d.npy", observed)
    words = f"explain --gpu {card.split()[-1]},v100 --in f16 --acc f32 a.npy b.npy --observed d.npy"
    tcemu(words, status=1)
    printed = tcemu(words, "--plan-table", table_of(card)).stdout
    assert f"The {card}'s library runs {PLAN} for this shape (recorded)" in printed
    known = {"observed": observed, "in_format": "f16", "plan_tables": "mine.txt"}
    assert package.explain(*data, gpus=card, **known).fits[0].library_card == card
    with pytest.raises(ValueError, match=f"for '{card}', which is none of the GPUs"):
        package.explain(*data, gpus="v100", **known)

"""Models, units and plans can be listed, changed and pickled."""

import copy
import pickle

import numpy as np
import pytest

import tcemu


@pytest.mark.parametrize("model", tcemu.models().values(), ids=lambda model: model.name)
def test_a_model_answers_to_its_names_and_survives_pickling(model):
    assert all(tcemu.model(name.upper()) is model for name in (*model.cards, *model.targets))
    assert all(model.instruction(each.name) is each for each in model.instructions)
    assert pickle.loads(pickle.dumps(model)) == model


@pytest.mark.parametrize(
    ("target", "like"),
    [
        ("sm_72", "v100"),
        ("sm_87", "a100"),
        ("sm_103", "b200"),
        ("sm_110", "b200"),
        ("sm_121", "sm_120"),
        ("gfx1151", "w7900"),
    ],
)
def test_an_unrecorded_target_gives_its_kins_bits_as_assumed(target, like, rng):
    model = tcemu.model(target)
    assert {each.evidence for each in model.instructions} == {"assumed"}
    assert pickle.loads(pickle.dumps(model)) == model
    a, b = rng.standard_normal((2, 8, 64)).astype(np.float16)
    assert tcemu.matmul(a, b.T, gpu=target).tobytes() == tcemu.matmul(a, b.T, gpu=like).tobytes()


def test_formats_choose_the_instruction_of_the_vendors_gemms():
    instruction = tcemu.model("h100").instruction(in_format=("e4m3", "e5m2"))
    assert instruction.name.startswith("wgmma")
    assert (instruction.shape[2], instruction.evidence) == (32, "recorded")
    assert instruction.unit["fraction_bits"] == 13


def test_a_changed_unit_computes_differently_and_leaves_the_original():
    v100 = tcemu.unit("v100")
    wider = v100.replace(fraction_bits=30, rounding="nearest-even")
    a, b = [1, 1], [2, 1.5 * 2**-23]
    assert tcemu.dot(a, b, unit=copy.deepcopy(wider)) == np.float32(2 + 2**-22)
    assert tcemu.dot(a, b, unit=v100) == 2
    assert wider == tcemu.unit("v100", fraction_bits=30, rounding="nearest-even")
    assert len({v100, wider, tcemu.unit("volta")}) == 2


def test_values_are_python_values():
    unit = tcemu.Unit(flush_inputs=True, exponent_floor=None, accumulator=np.float16)
    assert unit["flush_inputs"] is True
    assert (unit["exponent_floor"], unit["accumulator"]) == ("none", "f16")
    assert eval(repr(unit), {"Unit": tcemu.Unit}) == unit
    assert set(unit) == set(tcemu.Unit.parameters())
    assert unit["block_size"] in tcemu.Unit.parameters()["block_size"].range


@pytest.mark.parametrize(
    "changes", [{"fraction_bits": 99}, {"fraction_bits": 2.5}, {"colour": 1}, {"accumulator": "s8"}]
)
def test_a_bad_parameter_is_refused(changes):
    with pytest.raises(ValueError, match=next(iter(changes))):
        tcemu.Unit(**changes)


def test_plans():
    assert {"bare", "triton", "deepgemm"} <= set(tcemu.plans())
    assert tcemu.plans()["bare"] == tcemu.Plan()
    plan = tcemu.Plan("triton", splits=4)
    assert plan == tcemu.Plan("triton,splits=4") == tcemu.plans()["triton"].replace(splits=4)
    assert pickle.loads(pickle.dumps(plan)) == plan

"""--plan cublas with scales, addends and plain f32, against an H100's digests."""

import pytest
from safetensors.torch import load_file, save_file

from tcemu._recorder.calls import Call, read_calls, seeded_operands, sha256

CALLS = [
    Call(8, 64, 4096, "f32", "bias"),
    Call(1, 256, 768, "tf32", "bias"),
    Call(8, 64, 4096, "bf16", "add", alpha=0.7, beta=1.3),
    Call(4, 128, 512, "e4m3", "fast+bias", scales="row", out="bf16"),
    Call(4, 128, 512, "e4m3", "promoted", scales="tensor"),
    Call(4, 128, 512, "e4m3", "promoted", scales="1x128"),
    Call(16, 256, 1024, "e4m3", "promoted", scales="128x128"),
]


def arguments(call):
    flag = ",no-tf32" if call.format == "f32" else ",fast-accumulation" * ("fast" in call.mode)
    words = f"--plan cublas{flag} --alpha {call.alpha} --transpose-b in.safetensors:x"
    words += " in.safetensors:w"
    if call.mode == "add":
        words += f" in.safetensors:addend --beta {call.beta}"
    if call.has_bias:
        words += " --bias in.safetensors:addend"
    if call.is_scaled:
        words += f" --scale-a in.safetensors:sx --scale-b in.safetensors:sw --out {call.out}"
    return words


@pytest.mark.parametrize("call", CALLS, ids=lambda call: f"{call.format}-{call.mode}-{call.scales}")
def test_the_cards_bits(tcemu, recordings, call):
    line = dict(read_calls(recordings / "gemms" / "h100-options.jsonl"))[call]
    x = seeded_operands(call, line["seed"], "cpu")
    tensors = {"x": x.a, "w": x.b.t(), "addend": x.addend}
    if call.is_scaled:
        tensors |= {"sx": x.scale_a, "sw": x.scale_b.t()}
    save_file(
        {name: t.contiguous() for name, t in tensors.items() if t is not None}, "in.safetensors"
    )
    tcemu("gemm --gpu h100 -o out.safetensors", arguments(call))
    assert sha256(load_file("out.safetensors")["d"]) == line["sha256"]

"""The benchmarks of tcemu.torch: networks, a training step, narrow layers and memory."""

import functools
import subprocess
import sys
from pathlib import Path

import torch
import transformers
from torch.nn.functional import conv2d, scaled_dot_product_attention
from transformers import AutoModelForCausalLM, AutoModelForImageClassification

from tcemu.torch import emulate
from timing import best_times, print_row, resident_mib

HERE = Path(__file__).parent
RUN = "-m", "tcemu", "run", "-q", "--gpu", "h100"


def network_cases():
    """Each has a title, a class, its narrow type, a model's name, and what to do with it."""
    tokens = torch.randint(40000, (1, 512), generator=torch.manual_seed(0))
    images = torch.randn(8, 3, 224, 224)
    small, chat = "distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"

    def decode(model):
        model.generate(tokens[:, :8], min_new_tokens=16, max_new_tokens=16, do_sample=False)

    language = AutoModelForCausalLM, torch.bfloat16
    vision = AutoModelForImageClassification, torch.float16
    yield "distilgpt2, 128 tokens, bf16", *language, small, lambda model: model(tokens[:, :128])
    yield "SmolLM2-135M, 512 tokens, bf16", *language, chat, lambda model: model(tokens)
    yield "SmolLM2-135M, decoding 16 tokens, bf16", *language, chat, decode
    yield "ResNet-50, batch 8, f16", *vision, "microsoft/resnet-50", lambda m: m(images.to(m.dtype))


def print_times(title, emulated, f32, bf16):
    print_row(title, emulated * 1e3, f32 * 1e3, bf16 * 1e3, emulated / f32, emulated / bf16)


def script_figures(*command):
    printed = subprocess.run([sys.executable, *command], check=True, stdout=subprocess.PIPE)
    return list(map(float, printed.stdout.split()))


def time_training(options, title):
    script, steps = HERE / "train_gpt.py", str(3 * options.repeats)
    on_card = *RUN, script, "cuda", "bf16"
    commands = on_card, (script, "cpu", "f32"), (script, "cpu", "bf16")
    print_times(title, *(script_figures(*command, steps)[0] for command in commands))


@torch.no_grad()
def bench_models(options):
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    heading = f"As an H100, and natively, on {torch.get_num_threads()} threads"
    print_row(heading, "ms", "f32 ms", "bf16 ms", "over f32", "over bf16")
    for title, kind, narrow, name, work in network_cases():
        if options.only in title:
            own, *natives = (
                functools.partial(work, kind.from_pretrained(name, dtype=dtype))
                for dtype in (narrow, torch.float32, torch.bfloat16)
            )
            print_times(title, *best_times(options, emulate("h100")(own), *natives))
    if options.only in (title := "A small GPT's training step, bf16, tcemu run"):
        time_training(options, title)


@torch.no_grad()
def bench_layers(options):
    layer = torch.nn.Linear(576, 1536, bias=False, dtype=torch.bfloat16)
    formats = "e4m3", "mxfp8", "mxfp4", "nvfp4"
    print_row("Linear(576, 1536) as a B200, over bf16", "bf16 ms", *formats)
    for count in 1, 88, 512:
        work = functools.partial(layer, torch.randn(count, 576).bfloat16())
        runs = [emulate("b200", in_format=name) for name in (None, *formats)]
        # Entering a block takes longer than a thin product, so each does several.
        works = (run(lambda work=work: [work() for _ in range(8)]) for run in runs)
        plain, *narrow = best_times(options, *works)
        print_row(f"{count} x 576", plain * 1e3 / 8, *(each / plain for each in narrow))


def bench_memory(_options):
    head, image = torch.randn(1, 1, 16384, 64).half(), torch.randn(1, 64, 1024, 1024).half()
    weight = torch.randn(64, 64, 3, 3).half()
    cases = {
        "Attention, one head of 16,384 x 64": (scaled_dot_product_attention, head, head, head),
        "Convolution of 64 x 1024 x 1024, 3 x 3": (conv2d, image, weight, None, 1, 1),
    }
    print_row("Growth of resident memory, in f16", "MiB", "result MiB")
    with emulate("h100"):
        conv2d(image[..., :8, :8], weight)  # This reads the card's tables.
        for title, (function, *operands) in cases.items():
            Path("/proc/self/clear_refs").write_text("5")  # It resets the peak: see proc(5).
            before = resident_mib("VmRSS")
            result = function(*operands)
            print_row(title, resident_mib("VmHWM") - before, result.nbytes / 2**20)
    print_row("\nPeak of the whole process, in bf16".ljust(47), "MiB", "weights", "the rest")
    script = HERE / "large_model.py"
    for way, command in {"emulate": (script, "cpu"), "tcemu run": (*RUN, script, "cuda")}.items():
        weights, peak = script_figures(*command)
        print_row(f"1.2 billion parameters, 516 tokens, {way}", peak, weights, peak - weights)

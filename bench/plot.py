"""Plots tcemu_bench's 1024-cubed ratios: plot.py OUTPUT.txt PLOT.png"""

import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt

ROW = re.compile(r"^(.+?) +1024x1024x1024 +\S+ +\S+ +(\S+)$", re.MULTILINE)


def main():
    table, picture = sys.argv[1:]
    labels, ratios = zip(*ROW.findall(Path(table).read_text()), strict=True)
    figure, axes = plt.subplots(figsize=(7, 1 + 0.22 * len(labels)), layout="constrained")
    bars = axes.barh(labels, [float(ratio) for ratio in ratios])
    axes.bar_label(bars, fmt="%.1f", label_type="center", color="white", fontsize=8)
    axes.set(xlabel="Time over OpenBLAS's f32 GEMM, 1024 cubed", ylim=(len(labels) - 0.4, -0.6))
    figure.savefig(picture, dpi=100)


if __name__ == "__main__":
    main()

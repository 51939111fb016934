"""Draws random operator calls and networks for cases.py to record.

python validate/pytorch/case_draw.py SEED > DRAW.jsonl
"""

from __future__ import annotations

import json
import random
import sys

from case_networks import language_networks, vision_networks
from tcemu._recorder.operator_draw import operators


def main() -> None:
    seed = int(sys.argv[1])
    rng = random.Random(seed)
    cases = [*operators(rng), *language_networks(rng), *vision_networks(rng)]
    for number, case in enumerate(cases):
        print(json.dumps({**case, "seed": seed * 10000 + number}))


if __name__ == "__main__":
    main()

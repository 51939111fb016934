"""The models against Li et al., FTTN, arXiv 2403.00232.

The comparison rests on the paper's abstract, on its programs (github.com/LLNL/FTTN), and on a
transcription of its Table IV in github.com/pantheongpu/pantheonsim. That has the subnormals, extra
bits, rounding and width of all rows but the MI100's bf16 and f32. They agree, except here:

- H100, extra bits: the paper has ">= 2", since its test cannot tell two from three. A card has two.
- H100, width: the paper has ">= 16", since it runs one instruction. The probe goes on to the next.
- A100, tf32: the paper has rounding to nearest. Khattak and Mikaitis's 5,000 results fit only
  truncation, and pantheonsim reports that FTTN's own program finds truncation on that card.
- AMD and f64, extra bits: the paper has 3, the most that it reports, since guard, round and sticky
  bits suffice for a correct rounding. These units cut no term, so the probe finds no end.
- MI250X, width: the paper has 1, as it does wherever the order of terms matters. The model rounds
  every addition, but adds four products to each other before c, following Xie et al.

The table's other cells were not compared. "16-bit output" is "-" where no instruction has such a
result; on AMD's cards, FTTN gets one from the rocWMMA library. "product" is "none" where every
product fits in the result, and "order" is "-" where a block has one product.
"""

import numpy as np
import pytest

TABLE = """
f16   V100    yes  yes     0  toward-zero    4  no   nearest-even  none
f16   A100    yes  yes     1  toward-zero    8  no   nearest-even  none
f16   H100    yes  yes     2  toward-zero   16  no   nearest-even  none
f16   MI100   yes  yes  >=43  nearest-even   4  no   -             none
f16   MI250X  no   no   >=35  nearest-even   4  yes  -             none
bf16  A100    yes  yes     1  toward-zero    8  no   -             none
bf16  H100    yes  yes     2  toward-zero   16  no   -             none
bf16  MI100   yes  yes  >=43  nearest-even   2  no   -             none
bf16  MI250X  no   no   >=43  nearest-even   4  yes  -             none
tf32  A100    yes  yes     1  toward-zero    4  no   -             none
tf32  H100    yes  yes     2  toward-zero    4  no   -             none
f32   MI100   yes  yes  >=24  nearest-even   1  -    -             nearest-even
f32   MI250X  yes  yes  >=24  nearest-even   1  -    -             nearest-even
f64   A100    yes  yes  >=14  nearest-even   1  -    -             nearest-even
f64   H100    yes  yes  >=14  nearest-even   1  -    -             nearest-even
f64   MI250X  yes  yes  >=14  nearest-even   1  -    -             nearest-even
"""


def test_the_table_is_the_one_that_was_compared(tcemu):
    _, rows = tcemu("probe --fttn").stdout.split("\n", 1)
    assert rows.split() == TABLE.split()


@pytest.mark.parametrize(
    ("unit", "wanted"),
    [
        ("v100", 0),
        ("a100", 0),
        ("h100", 191.875),
        ("mi100", 255.875),
        # The paper's 0 needs a true width of 1. Xie et al.'s model conflicts with it.
        ("mi250x --set summation=fma", 0),
        ("mi250x", 255.875),
    ],
)
def test_the_papers_large_example(tcemu, unit, wanted):
    a = np.tile(np.float16([2**-3, 2**-2]), (1, 4096))
    b = np.full((8192, 1), -(2**-3), np.float16)
    a[0, 0] = b[0, 0] = 2**10
    np.save("a.npy", a)
    np.save("b.npy", b)
    assert 2**20 - tcemu.values("gemm a.npy b.npy --gpu", unit).item() == wanted

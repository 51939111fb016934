"""Text matrices as people save them, and those that cannot be read without a guess."""

import json
from pathlib import Path

import numpy as np
import pytest

MATRIX = [[1.5, -2, 1000.125], [0.25, 4, 6]]
OCTAVE = "# Created by Octave 10.3.0\n# name: A\n# type: "

SAME = {
    "commas": "1.5,-2,1000.125\n0.25,4,6\n",
    "no final newline": "1.5,-2,1000.125\n0.25,4,6",
    "commas and blanks": " 1.5, -2,\t1000.125 \n0.25 , 4 , 6\n",
    "tabs": "1.5\t-2\t1000.125\n0.25\t4\t6\n",
    "aligned": "   1.5   -2  1000.125\n   .25   +4  6.\n",
    "semicolons": "1.5;-2;1000.125\n0.25;4;6\n",
    "decimal commas": "1,5;-2;1000,125\n0,25;4;6\n",
    "decimal commas and tabs": "1,5\t-2\t1000,125\n2,5E-01\t4\t6\n",
    "decimal commas in quotes": '"1,5",-2,"1000,125"\n"0,25",4,6\n',
    "mark and CRLF": "\ufeff1.5,-2,1000.125\r\n0.25,4,6\r\n",
    "CR": "1.5,-2,1000.125\r0.25,4,6\r",
    "blank lines": "\n\n1.5,-2,1000.125\n\t\n \n0.25,4,6\n\n",
    "comments": "# A, 2 by 3\n% MATLAB\n1.5,-2,1000.125 # first\n// C\n0.25,4,6\n",
    "header": "x,y,z\n1.5,-2,1000.125\n0.25,4,6\n",
    "title and header": 'Layer 3 weights,,\n\n"a, b",c 1,größe\n1.5,-2,1000.125\n0.25,4,6\n',
    "title with numbers": "Matrix A is 2 x 3\n1.5 -2 1000.125\n0.25 4 6\n",
    "Excel's hint": "sep=;\n1,5;-2;1000,125\n0,25;4;6\n",
    "quotes": '"1.5","-2"," 1000.125"\n"0.25","4","6"\n',
    "trailing separators": "1.5,-2,1000.125,\n0.25,4,6,\n",
    "from column B": ",1.5,-2,1000.125\n,0.25,4,6\n",
    "pandas": ",0,1,2\n0,1.5,-2,1000.125\n1,0.25,4,6\n",
    "R": '"","V1","V2","V3"\n"r1",1.5,-2,1000.125\n"r2",0.25,4,6\n',
    "R's write.table": '"V1" "V2" "V3"\n"1" 1.5 -2 1000.125\n"2" 0.25 4 6\n',
    "all in quotes": '"x","y","z"\n"1.5","-2","1000.125"\n"0.25","4","6"\n',
    "title as wide as the data": "Layer 3 weights\n1.5 -2 1000.125\n0.25 4 6\n",
    "exponents": "15e-1,-2E0,1.000125e+03\n2.5e-001,4,6\n",
    "hex floats": "0x1.8p0,-0X1P+1,0x1.f41p9\n0x.4p0,4,6\n",
    "typographic": "1.5,\u22122,\u00a01000.125\n0.25,4,6\n",
    "tabs and spaces": "1.5\t-2 1000.125\n0.25 4 6\n",
    "tabs that line up": "1.5\t\t-2\t1000.125\n0.25000000\t4\t6\n\t\n",
    "banners": "#########\n## A\n#x,y,z\n#1,2,3\n1.5,-2,1000.125 #TODO check\n####\n0.25,4,6\n",
    "title and empty row": "2024 results,,\n,,\n1.5,-2,1000.125\n0.25,4,6\n",
    "ruler": "[V] [A] [W]\n-----------\n1.5 -2 1000.125\n0.25 4 6\n",
    "end of file mark": "1.5,-2,1000.125\r\n0.25,4,6\r\n\x1a",
    "from Markdown": "```csv\n1.5,-2,1000.125\n0.25,4,6\n```\n",
    "Fortran": "   0.1500000D+01  -0.2000000D+01   0.1000125D+04\n 2.5d-1 4d0 6.D0\n",
    "pandas, sorted": ",0,1,2\n7,1.5,-2.0,1000.125\n3,0.25,4.0,6.0\n",
    "pandas, from 1": ",1,2,3\n1,1.5,-2.0,1000.125\n2,0.25,4.0,6.0\n",
    "pandas, dates": ",x,y,z\n2020-01-01,1.5,-2.0,1000.125\n2020-01-02,0.25,4.0,6.0\n",
    "pandas, tabs": "\tmy x\ty\tz\nrow 1\t1.5\t-2.0\t1000.125\nrow 2\t0.25\t4.0\t6.0\n",
    "pandas, under a title": "rows,2\n,x,y,z\n0,1.5,-2.0,1000.125\n1,0.25,4.0,6.0\n",
    "R's write.csv2": '"";"V1";"V2";"V3"\n"1";1,5;-2;1000,125\n"2";0,25;4;6\n',
    "Octave": OCTAVE + "matrix\n# rows: 2\n# columns: 3\n 1.5 -2 1000.125\n 0.25 4 6\n\n\n",
    "a comment like Octave's": "# type: weights\n1.5 -2 1000.125\n0.25 4 6\n",
    "MATLAB": "[1.5 -2 1000.125;0.25 4 6]",
    "MATLAB's script": "% weights\nA = [\n  1.5, -2, 1000.125;\n  0.25, 4, 6;\n];\n",
    "PyTorch": "tensor([[1.5, -2., 1000.125],\n  [0.25, 4., 6.]], device='cuda:0')\n",
    "a line of no-break space": "1.5,-2,1000.125\n\u00a0\n0.25,4,6\n",
}

REFUSED = {
    "": "the file is empty",
    "# nothing\n\n": "holds no numbers",
    "\u00a0\n": "holds no numbers",
    "x,y\n": 'line 1, column 1: "x" is not a number',
    "1,2\n3\n": "line 2 has 1 value, but line 1 has 2",
    "1,2\r\n\r\n3,4,5\r\n": "line 3 has 3 values",
    "1,2\n3,four\n": 'line 2, column 2: "four" is not a number\n',
    "one,2\n3,4\n": 'line 1, column 1: "one" is not a number',
    "1 x 3\n4 5 6\n": 'line 1, column 2: "x"',
    "x,note\n1,good\n2,bad\n": 'line 2, column 2: "good"',
    "1.2.3\n4\n": 'line 1, column 1: "1.2.3"',
    "NA,NA\n1,2\n": 'line 1, column 1: "NA"',
    "1,2\n#N/A,4\n": 'line 2, column 1: "#N/A"',
    "1,2\ntotal,3\n": "line 2, column 1",
    "1,,3\n4,5,6\n": "line 1, column 2",
    "1\t\t3\n\t5\t6\n": "line 1, column 2",
    ",2\n3,4\n": 'line 2, column 1: "3" is under an empty cell',
    "x,y,z\n1,2,\n3,4,\n": "does not match the labels",
    "1,5;2.5\n": "use one decimal mark",
    "1.000,5;2\n": "thousands separators",
    '"1,234",2\n': "a decimal mark or a thousands separator",
    "10;2.000\n35;4\n": "a decimal mark or a thousands separator",
    "1,05\n2,75\n": "may belong to the number before it",
    "0,1,2\n1.5,2.5,3.5\n": "pandas",
    "0x3c00 0x4000\n": "bit pattern",
    "%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 5\n": "Matrix Market",
    "1" + ',""' * 500_000 + ",1": "line 1, column 2",
    OCTAVE + "diagonal matrix\n# rows: 2\n# columns: 2\n1\n1\n": "line 3: Octave",
    OCTAVE + "sparse matrix\n# nnz: 1\n# rows: 2\n# columns: 3\n1 1 1.5\n": "type: sparse",
    OCTAVE + "double_range\n# base, limit, increment\n1 3 1\n": "type: double_range",
    OCTAVE + "int32 matrix\n# ndims: 2\n 1 1\n 2\n": "type: int32",
    OCTAVE + "matrix\n# ndims: 3\n 1 1 1\n 1\n": "ndims: 3",
    (OCTAVE + "scalar\n3\n") * 2: "line 6: Octave's file holds several variables",
    "1.0e+03 *\n\n1.5 2.5\n": 'line 1, column 2: "*"',
    "A = 1 2\n3 4\n": 'line 1, column 1: "A"',
    "1.5,2\n########,4\n": 'line 2, column 1: "########" stands in place of a number',
    "########,####\n1,2\n": 'line 1, column 1: "########"',
    "1\n########\n3\n": "line 2, column 1",
    "1 ####\n2 ####\n": "line 1, column 2",
    "1 2\n#### ####\n3 4\n": "line 2, column 1",
    "1;2\n#WERT!;4\n": "line 2, column 1",
    "**********\n1.5 2.5\n": "line 1, column 1",
    "1,2;3,4\n": "MATLAB",
    "1,2;\n3,4\n": "MATLAB",
    "1,2,3;4,5,6\n": "MATLAB",
    "1 2; 3 4\n": "MATLAB",
    "1 234,5\t2\n": "thousands separators",
    "1\u00a0234 5\n": "line 1, column 1",
    "1,000.5\n2,000.5\n": "thousands separators",
    "x\n1,5\n3,5\n": "under one heading",
    ",\n1.5,2.0\n": 'line 1, column 1: "" is an empty cell',
    "x,y\n,\n1.5,2.0\n": "line 2, column 1",
    "1.5,2\n,\n3,4\n": "line 2, column 1",
    "1.5\t2\n\t\n3\t4\n": "line 2, column 1",
    '1.5\n""\n3\n': "line 2, column 1",
    ",1,2\n3,4,5\n6,7,8\n": "does not match the labels",
    ",x\n0.5,1.5\n": "does not match the labels",
    "rows,2\n,0\n0,1.5\n1,2.5\n": 'line 1, column 1: "rows"',
    "0\t1.5\n####\n1\t2.5\n": "data or a label",
    '""\t\tx y z\nrow 0\t2.5\t1.5\n': "line 2, column 1",
    "## ##\n": "line 1, column 1",
    ",,x\n0,5,1.5\n0,7,2.5\n": "does not match the labels",
    "x,y\n,1\n,2\n": "does not match the labels",
    "1\t2\n\t3\t4\n": "line 2, column 1",
    "0,1\n5,1.5\n7,2.5\n": "data or a label",
    "0,5,1.5\n1,7,2.5\n": "data or a label",
    "0,1.5\n1,2.5\n": "data or a label",
    "row,a\n0,15\n1,25\n": "data or a label",
    '"1" 1.5 2\n"2" 3 4.5\n': "data or a label",
    "V1 V2\n2 1.5 2\n1 3 4.5\n": "data or a label",
    "[[1. 1. ... 1.]\n [1. 1. ... 1.]]": 'line 1, column 3: "..." stands for numbers',
    "[[1, 2],\n [3]]": "line 2: a row of length 1 follows one of 2",
    "[1 2; 3]": "a row of length 1",
    "[[1, null]]": '"null" stands in place',
    "[1,,2]": "empty cell",
    "[[1], 2]": "numbers and lists are mixed",
    "[1; [2]]": "numbers and lists are mixed",
    "[[1, []]]": "numbers and lists are mixed",
    "[[[1], [2]], [[3]]]": "make them equal",
    "[1 2\n3;]": "may end rows or wrap one",
    "[[1; 2]]": "column 2",
    "[[1], []]": "holds no numbers",
    "[1,5 2,5]": "decimal comma",
    "[1 2\n3 4]": "may end rows or wrap one",
    "[1 2; 3 4]'": "more follows the last bracket",
    "[1 2]\n[3 4]": "line 2: more follows",
    "diag([1 2])": "is not a number",
    "[[1, 2]": "close it",
    "[" * 100_000: "more than 16 dimensions",
    "1e999\n": "beyond the range",
    "1,2\n" + "9" * 2000 + ",3\n": "line 2, column 1",
    "1,2\n3\x004\n": "byte 5 is zero",
}

DOUBTFUL = {"0,1,2\n3,4,5\n": (2, 3), "0\n1.5\n2.5\n": (3, 1), "0,5\n1,7\n": (2, 2)}


def write(text, name="m.csv"):
    Path(name).write_bytes(text.encode())


@pytest.mark.parametrize("form", SAME)
def test_forms_give_the_clean_matrix(tcemu, form):
    write(SAME[form])
    assert tcemu.values("convert m.csv").tolist() == MATRIX


@pytest.mark.parametrize("text", REFUSED, ids=lambda text: ascii(text[:24]))
def test_faults_are_named_with_their_place(tcemu, text):
    write(text)
    tcemu.refuses("convert m.csv", saying=["m.csv: ", REFUSED[text]])


@pytest.mark.parametrize("text", DOUBTFUL, ids=ascii)
def test_a_file_with_another_reading_gets_a_note(tcemu, text):
    write(text)
    report = tcemu.json("convert m.csv")
    assert tuple(report["d"]["shape"]) == DOUBTFUL[text]
    assert "count from 0 is read as data" in report["notes"][-1]


@pytest.mark.parametrize("shape", [(3,), (41,), (1, 1), (4, 1), (2, 30), (2, 3, 4)])
@pytest.mark.parametrize(
    "show", [str, repr, lambda x: str(x.tolist()), lambda x: json.dumps(x.tolist(), indent=1)]
)
def test_printed_arrays_and_json_lists(tcemu, rng, shape, show):
    array = rng.integers(-99, 99, shape).astype(np.float32) / 4
    write(show(array))
    assert tcemu.values("convert m.csv").tolist() == np.atleast_2d(array).tolist()


def test_a_title_above_two_columns_that_cannot_be_one(tcemu):
    write("Title\n3,-2\n5,4\n")
    assert tcemu.values("convert m.csv").tolist() == [[3, -2], [5, 4]]


def test_a_column_with_decimal_commas_ends_its_lines_with_semicolons(tcemu):
    write("1,5;\n2,5;\n")
    assert tcemu.values("convert m.csv").tolist() == [[1.5], [2.5]]


def test_a_clean_file_gets_no_note(tcemu):
    write("0.0,1.5\n1.0,2\n\n")
    assert tcemu("convert m.csv").stderr == ""


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_needs_its_mark(tcemu, encoding):
    text = "\ufeffgröße\n" + SAME["typographic"]
    Path("m.txt").write_bytes(text.encode(encoding))
    assert tcemu.values("convert m.txt").tolist() == MATRIX
    Path("m.txt").write_bytes(text.encode(encoding)[:-1])
    tcemu.refuses("convert m.txt", saying="cut short")
    Path("m.txt").write_bytes(text.encode(encoding)[2:])
    tcemu.refuses("convert m.txt", saying="UTF-16 with a BOM")


def test_a_wide_empty_margin_is_read_in_one_pass(tcemu):
    write("," * 1_000_000 + "1\n")
    assert tcemu("convert m.csv").stdout == "1\n"


def test_skipped_lines_are_reported(tcemu):
    write(SAME["title and header"])
    assert "m.csv: skipped 2 heading lines" in tcemu("convert m.csv").stderr


def test_special_values_in_any_case(tcemu):
    write("inf,-INF,Infinity,NaN,-0\n")
    assert tcemu("convert m.csv").stdout == "inf -inf inf nan -0\n"


def test_a_pipe_is_read(tcemu):
    assert tcemu("convert /dev/stdin", input="1 2\n").stdout == "1 2\n"


@pytest.mark.parametrize(("name", "delimiter"), [("o.csv", ","), ("o.tsv", "\t"), ("o.txt", " ")])
def test_text_keeps_every_bit_both_ways(tcemu, rng, name, delimiter):
    values = np.frombuffer(rng.bytes(8 * 600), np.float64).reshape(-1, 3)
    values = np.vstack([[0, 1, 2], values[~np.isnan(values).any(axis=1)], [5e-324, 0.1, np.inf]])
    np.savetxt("in.txt", values, delimiter=delimiter, header="saved by NumPy")
    tcemu(f"convert in.txt {name}")
    assert np.loadtxt(name, delimiter=delimiter).tobytes() == values.tobytes()
    tcemu(f"convert {name} hex.csv --hex")
    cells = Path("hex.csv").read_text().replace(",", " ").split()
    assert [float.fromhex(cell) for cell in cells] == values.ravel().tolist()
    tcemu("convert hex.csv back.npy")
    assert np.load("back.npy").tobytes() == values.tobytes()

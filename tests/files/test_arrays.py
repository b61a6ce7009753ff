import io
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from myhdl_accel import InputError
from myhdl_accel.files import arrays as array_files
from myhdl_accel.files.arrays import read_array, write_arrays
from myhdl_accel.files.text_matrix import parse_matrix, write_matrix
from myhdl_accel.frontends.arrays.operands import to_operand

MATRIX = [[1, -2, 30], [4, 5, -128]]


def read_text(tmp_path, text):
    path = tmp_path / "m.txt"
    path.write_bytes(text.encode())
    return read_array(path).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "1,-2,30\n4,5,-128",
        "1;-2;30\r\n4;5;-128\r\n",
        "1\t-2\t30\r4\t5\t-128\r",
        "   1   -2   30\n   4    5 -128\n",
        "1, -2, +30\n4, 5, -128\n",
        "1\t-2 30\n4 5\t-128\n",
        "\ufeff1,-2,30\n4,5,-128\n",
        "\n1,-2,30\n\n4,5,-128\n,,\n\n",
        "1,-2,30,\n4,5,-128,\n",
        "1 -2 30;\n4 5 -128;\n",
        ",,,\n,1,-2,30\n,4,5,-128\n",
        '"1","-2","30"\n"4","5","-128"\n',
        "sep=;\n1,00;-2,00;30,00\n4,00;5,00;-128,00\n",
        "1.000 -2.000 30.000\n4.000 5.000 -128.000\n",
        "1\xa0\u22122\xa030\n4 5 \u2212128\n",
        "1.000000000000000000e+00 -2e0 3E1\n4. 5.0 -1.280000000000000000e+02\n",
        "# Created by Octave\n# name: A\n# type: matrix\n# rows: 2\n 1 -2 30\n 4 5 -128\n\n",
    ],
)
def test_text_as_it_is_saved_and_typed(tmp_path, text):
    assert read_text(tmp_path, text) == MATRIX


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1,2,3\n", [[1, 2, 3]]),
        ("1\n2\n3\n", [[1], [2], [3]]),
        ("7", [[7]]),
        ("0 1\n1 0\n", [[0, 1], [1, 0]]),
        ("0,1\n2,3\n", [[0, 1], [2, 3]]),
        ("0,1,2\n3,4,5\n6,7,8\n", [[0, 1, 2], [3, 4, 5], [6, 7, 8]]),
        ("# data\n0,1,2\n9,4,5\n", [[0, 1, 2], [9, 4, 5]]),
    ],
)
def test_rows_columns_and_counting_data(tmp_path, text, values):
    assert read_text(tmp_path, text) == values


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Weights\n\n1,2\n3,4\n", "line 1, column 1: 'Weights'"),
        ("\na,b\n1,2\n", "line 2, column 1: 'a'"),
        ("#,a,b\n1,5,6\n2,7,8\n", "line 1, column 1: '#'"),
        (",0,1\n0,5,6\n1,7,8\n", "line 1, column 1: the cell is empty"),
        ("0,1,2\n9,4,5\n", "line 1: the first row counts from 0 to 2"),
        ("# note\n0,1,2\n9,4,5\n", "line 2: the first row counts from 0 to 2"),
        ("0,1\n9,4\n3,7\n", "line 1: the first row counts from 0 to 1"),
        ("0,1,2\n1,2,3\n4,5,6\n", "line 1: the first row counts"),
        ("0,1,2\n1,1,1\n1,1,1\n", "line 1: the first row counts"),
        ("\t0\t1\n0\t5\t6\n", "line 1, column 1: the cell is empty"),
        ("0,9,9\n1,4,5\n2,7,3\n", "line 1: the first column counts from 0 to 2"),
        ("1,2\n#N/A,4\n5,6\n", "line 2, column 1: '#N/A'"),
        ("1,2,3\n4,,6\n", "line 2, column 2: the cell is empty"),
        ("1\t\t3\n4\t\t6\n", "line 1, column 2: the cell is empty"),
        ("1,2,3\n4,5\n", "line 2 has 2 values, but line 1 has 3"),
        ("1,000;2\n3;4\n", "line 1, column 1: '1,000'"),
        ("1,000\n2,500\n", "line 1: a comma before a leading zero"),
        ("5;2\n3.000;4\n", "line 2: 3.000 could have"),
        ("# name: A\n1 2\n# name: B\n3 4\n", "line 3: this Octave file"),
        ("# name: A\n# type: int8 matrix\n# ndims: 2\n 2 1\n 1\n 2\n", "line 3: this Octave file"),
        ("# name: A\n# type: diagonal matrix\n1\n1\n1\n", "line 2: .*diagonal matrix"),
        ("# name: A\n# type: double_range\n# base, limit, increment\n1 5 1\n", "line 2: .*range"),
        ("# name: A\n# type: sparse matrix\n# nnz: 1\n2 2 7\n", "line 2: .*sparse matrix"),
        ("# name: A\n# type: permutation matrix\n2\n0\n1\n", "line 2: .*permutation"),
        ("# shape: 1x2x2\n1 2\n", "line 1 gives the shape 1x2x2, but 2 values follow"),
        ("\n\n", "it contains no numbers"),
    ],
)
def test_labels_and_ambiguous_text_are_refused_by_line(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"m.txt: {cause}"):
        read_text(tmp_path, text)


@pytest.mark.parametrize("dtype", ["i1", "<i2", ">i4", ">i8", "<f2", ">f8"])
@pytest.mark.parametrize("order", "CF")
def test_npy_in_any_type_and_order(tmp_path, dtype, order):
    np.save(tmp_path / "m.npy", np.array(MATRIX, dtype, order=order))
    values, _ = to_operand("A", read_array(tmp_path / "m.npy"), 8)
    assert (values.dtype, values.tolist()) == (np.int8, MATRIX)


def serialize(save, *arrays):
    file = io.BytesIO()
    save(file, *arrays)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (serialize(np.save, np.array([{}], object)), "pickled"),
        (serialize(np.savez, np.array([{}], object)), "pickled"),
        (serialize(np.save, np.arange(100))[:-9], "damaged"),
        (serialize(np.save, np.arange(100))[:30], "damaged"),
        (serialize(np.savez, [1], [2]), "an archive of 2 arrays"),
        (b"\x80\x04\x95pickle", "neither a .npy file nor UTF-8 text"),
    ],
    ids=range(6),
)
def test_other_binary_files_are_refused(tmp_path, content, cause):
    (tmp_path / "m.npy").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_array(tmp_path / "m.npy")


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "m.npy").open("wb") as file:
        file.truncate(array_files.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="limit of 1,024 MiB"):
        read_array(tmp_path / "m.npy")


def measure_peak_bytes(path):
    tracemalloc.start()
    try:
        read_array(path)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_is_proportional_to_the_file(tmp_path):
    np.save(tmp_path / "m.npy", MATRIX)
    assert measure_peak_bytes(tmp_path / "m.npy") < 4 << 20
    size = (tmp_path / "m.csv").write_text("-12,100\n" * 100_000)
    assert measure_peak_bytes(tmp_path / "m.csv") < 8 * size


def test_line_numbers_are_exact_in_a_long_file(tmp_path):
    with pytest.raises(InputError, match="line 30001, column 2"):
        read_text(tmp_path, "5,6\r\n\r\n# note\r\n" * 10_000 + "7,x")


@given(
    arrays(np.int64, array_shapes(min_dims=2, max_dims=4), elements=st.integers(-(2**47), 2**47))
    | arrays(np.int8, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 2)),
    st.sampled_from(", \t"),
)
@example(np.array([[0, 1, 2], [1, 0, 1], [2, 1, 0]]), ",")
@example(np.array([[0, 7], [1, 3]]), "\t")
def test_written_text_reads_back(array, separator):
    file = io.StringIO()
    write_matrix(file, array, separator)
    np.testing.assert_array_equal(parse_matrix(file.getvalue()), array)


@pytest.mark.parametrize("name", ["c.npy", "c.NPY", "c.npz", "c.csv", "c.tsv", "c.txt", "c"])
def test_every_format_reads_back(tmp_path, name):
    write_arrays(tmp_path / name, {"file": np.array(MATRIX, np.int32)})
    assert read_array(tmp_path / name).tolist() == MATRIX
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("shape", [(0,), (2, 0), (0, 3)])
def test_an_empty_array_is_written_as_text_without_values(tmp_path, shape):
    write_arrays(tmp_path / "c.csv", {"indices": np.zeros(shape, np.int64)})
    assert (tmp_path / "c.csv").read_text().strip() == ""


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "c.npy").write_text("old")
    with pytest.raises(InputError, match=r"2 arrays need an \.npz"):
        write_arrays(tmp_path / "c.npy", {"a": np.ones(1), "b": np.ones(1)})
    with pytest.raises(ValueError, match="pickle"):
        write_arrays(tmp_path / "c.npy", {"a": np.array([{}])})
    assert (tmp_path / "c.npy").read_text() == "old"


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".csv"])
@pytest.mark.parametrize(
    ("dtype", "values"), [(ml_dtypes.float8_e4m3fn, [[0.5, -1.25]]), (ml_dtypes.int4, [[-8, 7]])]
)
def test_narrow_types_are_written_with_their_values(tmp_path, suffix, dtype, values):
    path = tmp_path / f"y{suffix}"
    write_arrays(path, {"y": np.array(values, dtype)})
    assert read_array(path).tolist() == values


def test_strings_are_not_written_as_text(tmp_path):
    with pytest.raises(InputError, match="only real numbers"):
        write_arrays(tmp_path / "y.csv", {"y": np.array(["a"])})
    assert list(tmp_path.iterdir()) == []

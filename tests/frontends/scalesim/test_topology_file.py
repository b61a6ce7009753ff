"""SCALE-Sim's topology files, in the forms in which people save them."""

import pytest

from myhdl_accel import InputError
from myhdl_accel.frontends.scalesim.topology_file import MAX_FILE_BYTES, LayerShape, read_topology

HEADER = (
    "Layer name, IFMAP Height, IFMAP Width, Filter Height, Filter Width, Channels, Num Filter, "
    "Strides,\n"
)
ROWS = "stem,30,20,7,5,3,16,2,\nmix,12,8,1,1,16,24,1,\n"
CLEAN = HEADER + ROWS
SHAPES = [
    LayerShape("stem", "Conv", (30, 20), (7, 5), 3, 16, (2, 2)),
    LayerShape("mix", "Conv", (12, 8), (1, 1), 16, 24),
]
VARIANTS = {
    "clean": CLEAN,
    "no header": ROWS,
    "mistyped header": CLEAN.replace("IFMAP Height", "IFMAP Width"),
    "no trailing commas": CLEAN.replace(",\n", "\n").rstrip(),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "spaces": CLEAN.replace(",", " ,  ").replace("mix", "\tmix"),
    "no-break spaces": CLEAN.replace(",", ",\xa0"),
    "blank and comma-only rows": CLEAN.replace("\n", "\n\n,,,,,,,,\n"),
    "titles": f"A net, 2 layers\n{HEADER}Encoder,\n{ROWS}Decoder,,,\n",
    "comments": CLEAN.replace("2,\n", "2,#dw\n# old,9,9,3,3,1,1,1\n"),
    "extra columns": CLEAN.replace("Strides,", "Strides,,Eh,Ew").replace("2,\n", "2,,13,9\n"),
    "sparsity": CLEAN.replace("Strides,", "Strides,Sparsity").replace("2,\n", "2,2:4,\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("30", "30,00"),
    "quotes": CLEAN.replace("stem,30", '"stem","30"'),
    "floats": CLEAN.replace("30", "3.000E+01").replace("24", "24.0"),
    "a row of totals": CLEAN + "Total,42,28,8,6,19,40,3\n",
    "an index column": f",{HEADER}0,stem,30,20,7,5,3,16,2\n1,mix,12,8,1,1,16,24,1\n",
    "a commented header": "# " + CLEAN,
    "a title of several cells": f"A net, two layers, dense\n{CLEAN}",
    "neutral padding": CLEAN.replace("Strides,", "Strides,Padding").replace(",\n", ",0\n"),
    "letters": "Layer,H,W,R,S,C,K,Stride\n" + ROWS,
    "PyTorch's names": "name,in_channels,out_channels,height,width,kernel_h,kernel_w,stride\n"
    "stem,3,16,30,20,7,5,2\nmix,16,24,12,8,1,1,1\n",
    "columns in another order": "stride,filters,channels,kernel w,kernel h,W,H,name\n"
    "2,16,3,5,7,20,30,stem\n1,24,16,1,1,8,12,mix\n",
}


@pytest.fixture
def read(tmp_path):
    def read_text(text, encoding="utf-8"):
        (path := tmp_path / "layers.csv").write_bytes(text.encode(encoding))
        return read_topology(path)

    return read_text


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_variant_gives_the_same_layers(read, variant):
    assert read(VARIANTS[variant]) == SHAPES


@pytest.mark.parametrize(
    "text", ["p,5,6,7", "Layer,M,N,K,\np,5,6,7,", "Layer,M dim,K dim,N dim\np,5,7,6"]
)
def test_n_comes_before_k_unless_the_header_says_otherwise(read, text):
    expected = LayerShape("p", "MatMul", (5, 1), (1, 1), input_channels=7, output_channels=6)
    assert read(text) == [expected]


@pytest.mark.parametrize(
    "text",
    [
        "Layer,M,N,K,Batch,\nattn,5,6,7,12,",
        "Layer,Batch size,M,N,K\nattn,12,5,6,7",
        "Layer,M,N,K,Sparsity,Batch,\nattn,5,6,7,2:4,12,",
        "Layer,M,N,K,Sparsity,\nattn,5,6,7,2:4,12,",
        "Layer,M,N,K,\nattn,5,6,7,12,",
        "attn,5,6,7,12,",
        "attn,5,6,7,1:1,12,",
    ],
)
def test_matmul_batch_column(read, text):
    assert read(text) == [LayerShape("attn", "MatMul", (5, 1), (1, 1), 7, 6, batch=12)]


def test_convolution_batch_column(read):
    shapes = read(HEADER.replace("Strides,", "Strides,Batch Size,") + ROWS.replace("2,\n", "2,4\n"))
    assert [shape.batch for shape in shapes] == [4, 1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Layer,rows,inner,columns\np,5,7,6", "line 1: the header 'Layer, rows, inner, columns'"),
        ("Layer,M,M,K\np,5,7,6", "line 1: the header"),
        ("# Layer,M,inner,N\np,5,7,6", "line 1: the header"),
        ("name,C,F,H,W,R,S,U\nc,3,8,9,9,3,3,1", "line 1: the header"),
        ("Layer,M,N,K,Sparsity\np,5,6,7,12", "line 2: sparsity is 12"),
        ("Layer,M,N,K,Repeat\np,5,6,7,12", "line 2: repeats must be 1, not '12'"),
        (HEADER.replace("Strides,", "Strides,Pad") + "c,9,9,3,3,1,1,1,1", "padding must be 0"),
        ("name,H,W,R,S,C,K,U,Pad H,Pad W\nc,9,9,3,1,1,1,1,1,0", "padding must be 0, not '1'"),
        ("name,H,W,R,S,C,K,U,pad_top,pad_left\nc,9,9,3,3,1,1,1,0,2", "padding must be 0, not '2'"),
        ("name,H,W,R,S,C,K,U,Dilation H,Dilation W\nc,9,9,3,3,1,1,1,2,1", "dilation must be 1"),
        (HEADER + "c,9,9,3,3,1,1,1,4", "line 2: the value '4' has no heading"),
    ],
)
def test_columns_with_an_unknown_meaning_are_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_dp_in_a_name_gives_each_channel_its_own_filters(read):
    (shape,) = read(HEADER + "Conv_DP,9,9,3,3,6,2,1,")
    assert (shape.input_channels, shape.groups, shape.output_channels) == (6, 6, 12)


def test_a_stride_per_axis(read):
    (shape,) = read(HEADER.replace("Strides", "Stride height,Stride width") + "c,9,9,3,3,1,1,2,3,")
    assert shape.stride == (2, 3)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("c,9,9,3,3,4,4", "there is no value for stride"),
        ("c,9,9,3,,3 4,4,1", "there is no value for kernel width"),
        ("c,9,n/a,3,3,4,4,1", "width must be an integer of at least 1.*'n/a'"),
        ("c,H,W,?,?,C,M,U", "height must be .*'H'"),
        ("c,9,9,3,3,4,4,0", "stride must be .*'0'"),
        ("c,9,9,3,3,-4,4,1", "channels must be .*'-4'"),
        ("c,9.5,9,3,3,4,4,1", r"height must be .*'9\.5'"),
        ("c,9,9,3,3,1.000,4,1", r"channels must be .*'1\.000'"),
        ('c,9,9,3,3,"1,024",4,1', "channels must be .*'1,024'"),
        ("c,2,9,3,3,4,4,1", "the kernel, 3x3, is larger than the input, 2x9"),
    ],
)
def test_a_bad_row_is_refused_by_its_line(read, row, cause):
    with pytest.raises(InputError, match=rf"layers\.csv, line 4: {cause}"):
        read(CLEAN + row)


def test_empty_undecodable_and_oversized_files_are_refused(read):
    for text in ("", HEADER):
        with pytest.raises(InputError, match="lists no layers"):
            read(text)
    with pytest.raises(InputError, match="not UTF-8"):
        read(CLEAN, "utf-16")
    with pytest.raises(InputError, match="larger than the limit of 4 MiB"):
        read("\n" * (MAX_FILE_BYTES + 1))

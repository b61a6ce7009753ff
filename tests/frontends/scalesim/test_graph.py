"""A topology's layers do the work that the file describes."""

import pytest

from myhdl_accel import Accelerator
from tests.support.designs import PRELOAD

CONVOLUTION_HEADER = "name,H,W,kernel h,kernel w,channels,filters,stride,Batch Size\n"


@pytest.mark.parametrize(
    ("text", "expected_macs"),
    [
        ("Layer,M,N,K,Batch,\nattn,6,5,4,12,", 12 * 6 * 5 * 4),
        (CONVOLUTION_HEADER + "c,7,6,3,2,4,5,2,3", 3 * (3 * 3) * 5 * (3 * 2 * 4)),
        (CONVOLUTION_HEADER + "c_DP,5,5,3,3,4,2,1,2", 2 * (3 * 3) * 8 * (3 * 3)),
        (CONVOLUTION_HEADER + "fc,6,9,1,9,1,5,1,3", 3 * 6 * 5 * 9),
    ],
)
def test_batched_layers(tmp_path, text, expected_macs):
    (tmp_path / "layers.csv").write_text(text)
    stats = Accelerator(PRELOAD, "verilator").run(tmp_path / "layers.csv").stats
    assert (stats.macs, stats.match) == (expected_macs, True)

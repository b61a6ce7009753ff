"""An image file on a board, run in place or with a separate working area."""

from itertools import chain

import numpy as np

from myhdl_accel import Image
from tests.driver.board import Board
from tests.support.designs import PRELOAD


class InPlaceImage:
    """An image file in a board's memory, used through `accelerator_image_*`."""

    def __init__(self, path, design=PRELOAD, base=0x1234_5677):
        self.board = board = Board(design, base, instructions=0)
        self.bytes = board.store(np.fromfile(path, np.uint8))
        self.arguments = board.get_pointer(self.bytes), self.bytes.size
        self.write, self.read = board.lib.accelerator_image_write, board.lib.accelerator_image_read

    def run(self):
        return self.board.call("run_image", *self.arguments)

    def copy(self, direction, name, values):
        pointer = self.board.get_pointer(values)
        return getattr(self, direction)(*self.arguments, name.encode(), pointer, values.nbytes)

    def get_tensor(self, index):
        tensor = self.board.ffi.new("struct accelerator_tensor *")
        assert self.board.lib.accelerator_image_tensor(*self.arguments, index, tensor) == 0
        return tensor

    def compute(self, inputs, name, like):
        for key, values in inputs.items():
            assert self.copy("write", key, np.ascontiguousarray(values)) == 0
        output = np.empty(like.shape, like.dtype)
        assert (self.run(), self.copy("read", name, output)) == (0, 0)
        return output


class SplitImage(InPlaceImage):
    """A model whose working area precedes its image, with unrelated alignments."""

    def __init__(self, path, design=PRELOAD, length=None):
        self.board = board = Board(design, 0x1234_5677, instructions=0)
        self.working_area = board.allocate(Image.load(path).working_area.shape, np.uint8)
        board.allocate(1000, np.uint8)
        self.bytes = board.store(np.fromfile(path, np.uint8)[:length])
        self.arguments = (board.ffi.new("struct accelerator_model *"),)
        self.write = board.lib.accelerator_write_model_input
        self.read = board.lib.accelerator_read_model_output

    def load(self, missing_bytes=0):
        pointers = map(self.board.get_pointer, (self.bytes, self.working_area))
        sizes = self.bytes.size, self.working_area.size - missing_bytes
        pairs = chain(*zip(pointers, sizes, strict=True))
        return self.board.lib.accelerator_load_model(*self.arguments, *pairs)

    def run(self):
        before = self.bytes.copy()
        error = self.board.call("run_model", *self.arguments)
        assert np.array_equal(self.bytes, before)
        assert not self.board.commands or self.board.has_written_only(self.working_area)
        return error

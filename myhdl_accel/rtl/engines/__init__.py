"""The multiply-add arrays, each with its sequencer."""

"""LiteX systems with an accelerator: the core, boards, bitstreams and a simulation."""

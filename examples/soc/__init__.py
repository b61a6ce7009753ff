"""A RISC-V system around the converted accelerator: python -m examples.soc."""

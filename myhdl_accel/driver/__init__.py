"""What software needs: the C driver, its reference and the FuseSoC core."""

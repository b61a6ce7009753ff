"""The vector unit, between the accumulators and the DMA."""

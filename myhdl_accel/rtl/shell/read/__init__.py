"""The read DMA: from a load request to its words."""

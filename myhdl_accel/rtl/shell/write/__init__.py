"""The write DMA: from groups of results to bursts, or to the third memory."""

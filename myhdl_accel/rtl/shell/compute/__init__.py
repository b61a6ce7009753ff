"""From loaded words to groups of sums: operand memories, engine, accumulators and drain."""

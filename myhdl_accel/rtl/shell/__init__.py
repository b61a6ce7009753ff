"""Everything around an engine: bus, control, memories, accumulators and the drain path."""

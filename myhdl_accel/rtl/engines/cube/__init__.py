"""The cube engine: a whole small matrix product in every cycle."""

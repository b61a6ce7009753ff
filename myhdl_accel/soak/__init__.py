"""Random designs, jobs and stalls, each following from a seed, and a check of all memory."""

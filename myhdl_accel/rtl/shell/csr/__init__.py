"""Control and status: the registers, the supervisor and the counters."""

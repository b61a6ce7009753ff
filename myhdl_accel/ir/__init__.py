"""The graph that front ends produce and the compiler consumes, and its bit-exact reference."""

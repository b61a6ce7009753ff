"""SCALE-Sim topologies."""

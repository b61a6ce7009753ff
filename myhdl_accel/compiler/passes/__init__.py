"""The passes from a graph to an image. `compiler.pipeline` runs them in order."""

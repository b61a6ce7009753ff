"""The ways to run a layer as loop nests. `registry` lists them."""

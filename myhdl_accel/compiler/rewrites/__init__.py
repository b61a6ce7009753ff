"""Rewrites of a layer into layers that fill the array or the bus. `registry` lists them."""

"""The host's side of a LiteX system. It needs only a running `litex_server`."""

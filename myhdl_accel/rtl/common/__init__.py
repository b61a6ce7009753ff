"""Parts that the engines and the shell share."""

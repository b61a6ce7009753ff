"""Rewrites each operator into those that one layer runs. They may write views."""

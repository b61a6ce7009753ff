"""Snapshots of output directories."""


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}

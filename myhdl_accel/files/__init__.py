"""Users' files: designs and arrays."""

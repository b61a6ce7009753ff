"""One operation on a user's arrays, as a graph."""

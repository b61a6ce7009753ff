"""Softmax and normalisation: the statistics of each row, and the factor that follows from them."""

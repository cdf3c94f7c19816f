"""DTW and the states MMD on a GPU. Only `card` may be imported without the cuda extra."""

"""Every Numba kernel: arrays in, arrays out."""

"""The functions of the extension tanh_ext."""

"""The functions of the extension tanh_ext."""

# These run only as parts of native operators: tanh_forward, tanh_backward.

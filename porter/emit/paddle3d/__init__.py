"""A port as an operator of a Paddle3D checkout."""

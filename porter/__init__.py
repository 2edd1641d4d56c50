"""Turns a PyTorch C++/CUDA extension into a native PaddlePaddle operator."""

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    name="custom_ops",
    version="1.0.0",
    py_modules=["custom_ops"],
    ext_modules=[CUDAExtension("tanh_ext", ["tanh.cpp", "tanh_cuda.cu"])],
    cmdclass={"build_ext": BuildExtension},
)

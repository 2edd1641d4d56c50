from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    name="bev_pool",
    version="1.0.0",
    packages=["bev_pool"],
    ext_modules=[
        CUDAExtension(
            "bev_pool.bev_pool_v2_ext",
            ["bev_pool/src/bev_pool.cpp", "bev_pool/src/bev_pool_cuda.cu"],
        )
    ],
    cmdclass={"build_ext": BuildExtension},
)

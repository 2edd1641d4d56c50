// Unregisters Paddle's GPU kernels, except those that launch nothing.
#include <string>

#include "paddle/phi/core/kernel_factory.h"

extern "C" void porter_unregister_gpu_kernels() {
  for (auto& [name, kernels] : phi::KernelFactory::Instance().kernels()) {
    if (name == "empty" || name == "empty_like" || name == "assign" || name == "shape" ||
        name == "share_buffer" || name.rfind("memcpy", 0) == 0 || name.rfind("reshape", 0) == 0) {
      continue;
    }
    for (auto kernel = kernels.begin(); kernel != kernels.end();) {
      const phi::Backend backend = kernel->first.backend();
      if (backend == phi::Backend::GPU || backend == phi::Backend::GPUDNN ||
          backend == phi::Backend::KPS) {
        kernel = kernels.erase(kernel);
      } else {
        ++kernel;
      }
    }
  }
}

// Unregisters Paddle's GPU kernels, so that it falls back to those for the CPU.
#include <array>
#include <list>
#include <string>
#include <utility>

#include "paddle/phi/api/include/api.h"
#include "paddle/phi/api/include/tensor.h"
#include "paddle/phi/core/device_context.h"
#include "paddle/phi/core/kernel_factory.h"
#include "paddle/phi/kernels/elementwise_multiply_grad_kernel.h"
#include "paddle/phi/kernels/gather_grad_kernel.h"
#include "paddle/phi/kernels/gather_kernel.h"
#include "paddle/phi/kernels/gather_nd_grad_kernel.h"
#include "paddle/phi/kernels/gather_nd_kernel.h"
#include "paddle/phi/kernels/index_add_grad_kernel.h"
#include "paddle/phi/kernels/index_add_kernel.h"
#include "paddle/phi/kernels/index_put_grad_kernel.h"
#include "paddle/phi/kernels/index_put_kernel.h"
#include "paddle/phi/kernels/index_sample_grad_kernel.h"
#include "paddle/phi/kernels/index_sample_kernel.h"
#include "paddle/phi/kernels/index_select_grad_kernel.h"
#include "paddle/phi/kernels/index_select_kernel.h"
#include "paddle/phi/kernels/scatter_grad_kernel.h"
#include "paddle/phi/kernels/scatter_kernel.h"
#include "paddle/phi/kernels/scatter_nd_add_grad_kernel.h"
#include "paddle/phi/kernels/scatter_nd_add_kernel.h"

namespace {

using phi::DenseTensor;
using Tensors = std::vector<const DenseTensor*>;

// Keeps the CPU copies of one call's arguments alive.
class Copies {
 public:
  bool fills = false;  // an argument without memory gets zeros

  template <typename T>
  T&& on_cpu(T&& other) {
    return std::forward<T>(other);
  }

  const DenseTensor& on_cpu(const DenseTensor& tensor) {
    const paddle::Tensor borrowed(std::shared_ptr<phi::TensorBase>(
        const_cast<DenseTensor*>(&tensor), [](phi::TensorBase*) {}));
    if (borrowed.initialized() && !borrowed.is_cpu()) {
      tensors_.push_back(borrowed.copy_to(phi::CPUPlace(), /*blocking=*/true));
    } else if (fills && !borrowed.initialized() && borrowed.numel() > 0) {
      tensors_.push_back(paddle::experimental::full(borrowed.shape(), 0, borrowed.dtype()));
    } else {
      return tensor;
    }
    return static_cast<const DenseTensor&>(*tensors_.back().impl());
  }

  const Tensors& on_cpu(const Tensors& tensors) {
    Tensors& copies = lists_.emplace_back();
    for (const DenseTensor* tensor : tensors) copies.push_back(&on_cpu(*tensor));
    return copies;
  }

 private:
  std::list<paddle::Tensor> tensors_;
  std::list<Tensors> lists_;
};

// Paddle's fallback leaves an operator's indices on the GPU. This moves them before the CPU kernel
// runs. Kernels are plain function pointers, so each data type needs a function of its own.
template <int kOperator, typename Signature>
struct Prepared;

template <int kOperator, typename... Arguments>
struct Prepared<kOperator, void(Arguments...)> {
  using Function = void (*)(Arguments...);
  static constexpr size_t kSlots = 32;
  static inline Function originals[kSlots];
  static inline bool fills;

  template <size_t kSlot>
  static void run(Arguments... arguments) {
    Copies copies;
    copies.fills = fills;
    originals[kSlot](copies.on_cpu(arguments)...);
  }

  template <size_t... kSlot>
  static std::array<Function, kSlots> wrappers(std::index_sequence<kSlot...>) {
    return {run<kSlot>...};
  }

  static void install(phi::KernelKeyMap& kernels, bool with_zeros = false) {
    fills = with_zeros;
    size_t slot = 0;
    for (auto& [key, kernel] : kernels) {
      if (key.backend() != phi::Backend::CPU || slot == kSlots) continue;
      originals[slot] = kernel.template GetVariadicKernelFn<Function>();
      const Function wrapper = wrappers(std::make_index_sequence<kSlots>())[slot++];
      phi::Kernel wrapped(kernel, reinterpret_cast<void*>(wrapper));
      *wrapped.mutable_args_def() = kernel.args_def();
      kernel = wrapped;
    }
  }
};

bool launches_nothing(const std::string& name) {
  return name == "empty" || name == "empty_like" || name == "assign" || name == "shape" ||
         name == "share_buffer" || name.rfind("memcpy", 0) == 0 || name.rfind("reshape", 0) == 0;
}

}  // namespace

#define MOVE_INDICES(name, Kernel) \
  Prepared<__COUNTER__, decltype(phi::Kernel<float, phi::DeviceContext>)>::install(all[name])
#define MOVE_INDICES_BOTH_WAYS(name, Name) \
  MOVE_INDICES(name, Name##Kernel);        \
  MOVE_INDICES(name "_grad", Name##GradKernel)

extern "C" void porter_unregister_gpu_kernels() {
  static bool done = false;
  if (std::exchange(done, true)) return;
  auto& all = phi::KernelFactory::Instance().kernels();
  for (auto& [name, kernels] : all) {
    if (launches_nothing(name)) continue;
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
  MOVE_INDICES_BOTH_WAYS("gather", Gather);
  MOVE_INDICES_BOTH_WAYS("gather_nd", GatherNd);
  MOVE_INDICES_BOTH_WAYS("index_add", IndexAdd);
  MOVE_INDICES_BOTH_WAYS("index_put", IndexPut);
  MOVE_INDICES_BOTH_WAYS("index_sample", IndexSample);
  MOVE_INDICES_BOTH_WAYS("index_select", IndexSelect);
  MOVE_INDICES_BOTH_WAYS("scatter", Scatter);
  MOVE_INDICES_BOTH_WAYS("scatter_nd_add", ScatterNdAdd);
  // On a GPU, a product with a constant frees the other factor. The CPU's kernel still reads it.
  using Product = decltype(phi::MultiplyGradKernel<float, phi::DeviceContext>);
  Prepared<__COUNTER__, Product>::install(all["multiply_grad"], /*with_zeros=*/true);
}

// What torch's CUDA runtime offers beside streams: devices, scratch memory and random seeds.
#pragma once

#include <mutex>

#include "port/core.h"

namespace port {

inline std::optional<paddle::Place> device_of_first(const std::vector<paddle::Tensor>& tensors) {
  return tensors.empty() ? std::nullopt : port::device_of(tensors[0]);
}

inline paddle::Tensor scratch(size_t bytes) {
  return paddle::empty({static_cast<int64_t>(bytes)}, paddle::DataType::UINT8,
                       port::place_of(paddle::AllocationType::GPU));
}

// Memory on the current GPU from Paddle's allocator, which raw_delete gives back.
inline std::map<void*, paddle::Tensor>& raw_blocks() {
  thread_local auto* blocks = new std::map<void*, paddle::Tensor>;
  return *blocks;
}

inline void* raw_alloc(size_t bytes) {
  const auto block = port::scratch(bytes);
  return port::raw_blocks().emplace(port::data(block), block).first->first;
}

inline void raw_delete(void* memory) { port::raw_blocks().erase(memory); }

// Memory on the current GPU, which lasts as long as this does.
struct DataPtr {
  void* get() const { return block.defined() ? port::data(block) : nullptr; }
  void* mutable_get() const { return get(); }
  void clear() { block = {}; }

  paddle::Tensor block;
};

struct Allocator {
  DataPtr allocate(size_t bytes) const { return {port::scratch(bytes)}; }
};

inline Allocator* allocator() {
  static Allocator only;
  return &only;
}

// Stands for Paddle's own generator, which is the only one that a port can draw from.
struct Generator {};

// Each call gets a seed of its own, so no two share a part of one sequence.
struct PhiloxGenerator {
  std::pair<uint64_t, uint64_t> philox_engine_inputs(uint64_t /*increment*/) const {
    const auto drawn = paddle::experimental::randint(0, INT32_MAX, {2}, paddle::DataType::INT64,
                                                     paddle::CPUPlace());
    return {drawn.data<int64_t>()[0] << 31 | drawn.data<int64_t>()[1], 0};
  }
  PhiloxState philox_cuda_state(uint64_t increment) const {
    return {philox_engine_inputs(increment).first, 0};
  }

  std::mutex mutex_;
};

inline PhiloxGenerator* philox_generator(const std::optional<Generator>& /*given*/ = {}) {
  static PhiloxGenerator only;
  return &only;
}

#if defined(PADDLE_WITH_CUDA) || defined(PORTER_CUDA_ON_CPU)

inline bool on_current_gpu(const std::vector<paddle::Tensor>& tensors) {
  const Device current(paddle::AllocationType::GPU, port::current_device());
  return std::all_of(tensors.begin(), tensors.end(),
                     [&](const auto& t) { return port::checked(t).place() == current; });
}

// A port works on Paddle's streams only, so there is none to switch to.
struct StreamGuard {
  StreamGuard(cudaStream_t wanted) {
    PD_CHECK(wanted == port::stream(), "only Paddle's current stream can be made the current one");
  }
};

#endif

}  // namespace port

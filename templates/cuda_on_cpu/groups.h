// Cooperative groups. Blocks run one after another, so they cannot wait for each other.
#pragma once

#include <type_traits>

#include "collective.h"

namespace cooperative_groups {

// Consecutive threads of a block, or some lanes of a warp.
class thread_group {
 public:
  thread_group(unsigned size, unsigned rank, unsigned lanes)
      : size_(size), rank_(rank), lanes_(lanes) {}

  unsigned size() const { return size_; }
  unsigned num_threads() const { return size_; }
  unsigned thread_rank() const { return rank_; }
  void sync() const {
    char nothing;
    together(nothing, [](auto) {});
  }

  template <typename T, typename Work>
  void together(T& value, Work work) const {
    if (lanes_) return cuda_on_cpu::Lanes{lanes_}.together(value, work);
    if (size_ != blockDim.x * blockDim.y * blockDim.z) {
      cuda_on_cpu::needs_gpu("a tile of several warps");
    }
    cuda_on_cpu::WholeBlock().together(value, work);
  }
  unsigned lanes() const { return lanes_; }

 private:
  unsigned size_, rank_, lanes_;
};

struct thread_block : thread_group {
  thread_block() : thread_group(size(), thread_rank(), 0) {}

  static void sync() { __syncthreads(); }
  static unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
  static unsigned num_threads() { return size(); }
  static unsigned thread_rank() { return cuda_on_cpu::rank_in_block(); }
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 group_dim() { return blockDim; }
  static dim3 dim_threads() { return blockDim; }
};

struct grid_group {
  using Count = unsigned long long;

  static bool is_valid() { return true; }
  static void sync() {
    if (num_blocks() > 1) cuda_on_cpu::needs_gpu("a barrier across the grid");
    __syncthreads();
  }
  static Count num_blocks() { return Count(gridDim.x) * gridDim.y * gridDim.z; }
  static Count block_rank() {
    return (Count(blockIdx.z) * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static Count size() { return num_blocks() * thread_block::size(); }
  static Count num_threads() { return size(); }
  static Count thread_rank() {
    return block_rank() * thread_block::size() + thread_block::thread_rank();
  }
  static dim3 group_dim() { return gridDim; }
  static dim3 dim_blocks() { return gridDim; }
  static dim3 block_index() { return blockIdx; }
  static dim3 dim_threads() {
    return {gridDim.x * blockDim.x, gridDim.y * blockDim.y, gridDim.z * blockDim.z};
  }
  static dim3 thread_index() {
    return {blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y,
            blockIdx.z * blockDim.z + threadIdx.z};
  }
};

inline thread_block this_thread_block() { return {}; }
inline grid_group this_grid() { return {}; }

// Sources and the bits of votes count in ranks, not in lanes.
class coalesced_group : public thread_group {
 public:
  explicit coalesced_group(unsigned lanes, unsigned place = 0, unsigned siblings = 1)
      : thread_group(__builtin_popcount(lanes), __builtin_popcount(lanes & below()), lanes),
        place_(place),
        siblings_(siblings) {}

  // The part of `parent` that holds this thread, when it is cut into pieces of `size`.
  coalesced_group(const thread_group& parent, unsigned size)
      : thread_group(size, parent.thread_rank() % size, lanes_of_tile(parent, size)),
        place_(parent.thread_rank() / size),
        siblings_((parent.size() + size - 1) / size) {}

  unsigned meta_group_rank() const { return place_; }
  unsigned meta_group_size() const { return siblings_; }

  template <typename T>
  T shfl(T value, unsigned from) const {
    if (!lanes()) return cuda_on_cpu::broadcast(*this, value, from);
    return cuda_on_cpu::Lanes{lanes()}.read(value, lane_at(lanes(), from % size()));
  }
  template <typename T>
  T shfl_down(T value, unsigned delta) const {
    return shfl_or_own(value, thread_rank() + delta);
  }
  template <typename T>
  T shfl_up(T value, unsigned delta) const {
    return shfl_or_own(value, thread_rank() - delta);
  }
  template <typename T>
  T shfl_xor(T value, unsigned bits) const {
    return shfl_or_own(value, thread_rank() ^ bits);
  }

  int any(int vote) const {
    return cuda_on_cpu::reduced(*this, vote != 0, [](bool a, bool b) { return a || b; });
  }
  int all(int vote) const { return !any(!vote); }
  unsigned ballot(int vote) const { return by_rank(__ballot_sync(lanes(), vote)); }
  template <typename T>
  unsigned match_any(T value) const {
    return by_rank(__match_any_sync(lanes(), value));
  }
  template <typename T>
  unsigned match_all(T value, int& same) const {
    return by_rank(__match_all_sync(lanes(), value, &same));
  }

 private:
  static unsigned below() { return cuda_on_cpu::lowest_lanes(cuda_on_cpu::lane_in_warp()); }

  static int lane_at(unsigned lanes, unsigned rank) {
    if (lanes == ~0u) return rank;
    while (rank-- && lanes & (lanes - 1)) lanes &= lanes - 1;
    return __builtin_ctz(lanes);
  }

  static unsigned lanes_of_tile(const thread_group& parent, unsigned size) {
    if (size > 32) return 0;
    const unsigned first = parent.thread_rank() / size * size;
    if (!parent.lanes()) return cuda_on_cpu::lowest_lanes(size) << first % 32;
    return parent.lanes() & ~cuda_on_cpu::lowest_lanes(lane_at(parent.lanes(), first)) &
           cuda_on_cpu::lowest_lanes(lane_at(parent.lanes(), first + size - 1) + 1);
  }

  template <typename T>
  T shfl_or_own(T value, unsigned from) const {
    return shfl(value, from < size() ? from : thread_rank());
  }

  unsigned by_rank(unsigned bits) const {
    unsigned packed = 0;
    for (unsigned rest = lanes(), rank = 0; rest; rest &= rest - 1, ++rank) {
      packed |= unsigned((bits & rest & -rest) != 0) << rank;
    }
    return packed;
  }

  unsigned place_, siblings_;
};

template <unsigned kSize, typename Parent = void>
struct thread_block_tile : coalesced_group {
  explicit thread_block_tile(const thread_group& parent) : coalesced_group(parent, kSize) {}
  template <typename Other>
  thread_block_tile(const thread_block_tile<kSize, Other>& other) : coalesced_group(other) {}

  static constexpr unsigned size() { return kSize; }
  static constexpr unsigned num_threads() { return kSize; }
};

template <unsigned kSize, typename Parent>
thread_block_tile<kSize, Parent> tiled_partition(const Parent& parent) {
  return thread_block_tile<kSize, Parent>(parent);
}
inline coalesced_group tiled_partition(const thread_group& parent, unsigned size) {
  const coalesced_group tile(parent, size);
  if (!parent.lanes()) return tile;
  return coalesced_group(tile.lanes(), tile.meta_group_rank(), tile.meta_group_size());
}
inline thread_block_tile<1> this_thread() { return thread_block_tile<1>(thread_block()); }
inline coalesced_group coalesced_threads() { return coalesced_group(__activemask()); }

template <typename Label>
coalesced_group labeled_partition(const thread_group& parent, Label label) {
  return coalesced_group(__match_any_sync(parent.lanes(), label));
}
inline coalesced_group binary_partition(const thread_group& parent, bool side) {
  return labeled_partition(parent, side);
}

template <typename Group>
void sync(const Group& group) {
  group.sync();
}
template <typename Group>
auto thread_rank(const Group& group) {
  return group.thread_rank();
}
template <typename Group>
auto group_size(const Group& group) {
  return group.size();
}

#define CUDA_ON_CPU_FUNCTOR(name, result)           \
  template <typename T>                             \
  struct name {                                     \
    T operator()(T a, T b) const { return result; } \
  };
CUDA_ON_CPU_FUNCTOR(plus, a + b)
CUDA_ON_CPU_FUNCTOR(less, b < a ? b : a)
CUDA_ON_CPU_FUNCTOR(greater, a < b ? b : a)
CUDA_ON_CPU_FUNCTOR(bit_and, a & b)
CUDA_ON_CPU_FUNCTOR(bit_or, a | b)
CUDA_ON_CPU_FUNCTOR(bit_xor, a ^ b)
#undef CUDA_ON_CPU_FUNCTOR

template <typename Group, typename T, typename Op, typename = decltype(&Group::lanes)>
auto reduce(const Group& group, T value, Op op) {
  return cuda_on_cpu::reduced<thread_group, decltype(op(value, value))>(group, value, op);
}

template <typename Group, typename T, typename Op = plus<T>, typename = decltype(&Group::lanes)>
T inclusive_scan(const Group& group, T value, Op op = {}) {
  return cuda_on_cpu::scanned<thread_group>(group, value, op).inclusive;
}

template <typename Group, typename T, typename Op = plus<T>, typename = decltype(&Group::lanes)>
T exclusive_scan(const Group& group, T value, Op op = {}) {
  const auto scan = cuda_on_cpu::scanned<thread_group>(group, value, op);
  return scan.is_first ? T() : scan.exclusive;
}

template <typename Function, typename... Arguments>
void invoke_one(const thread_group& group, Function function, Arguments&&... arguments) {
  if (group.thread_rank() == 0) function(arguments...);
}

template <typename Function, typename... Arguments>
auto invoke_one_broadcast(const coalesced_group& group, Function function,
                          Arguments&&... arguments) {
  decltype(function(arguments...)) result{};
  if (group.thread_rank() == 0) result = function(arguments...);
  return group.shfl(result, 0);
}

// Each thread copies its share at once, so `wait` only has to wait for the threads.
template <typename Size>
void memcpy_async(const thread_group& group, void* to, const void* from, const Size& size) {
  const size_t bytes = size, rank = group.thread_rank();
  const size_t start = bytes * rank / group.size(), end = bytes * (rank + 1) / group.size();
  memcpy(static_cast<char*>(to) + start, static_cast<const char*>(from) + start, end - start);
}

template <typename T>
void memcpy_async(const thread_group& group, T* to, size_t room, const T* from, size_t count) {
  memcpy_async(group, to, from, sizeof(T) * (count < room ? count : room));
}

inline void wait(const thread_group& group) { group.sync(); }
template <unsigned kStages>
void wait_prior(const thread_group& group) {
  group.sync();
}

}  // namespace cooperative_groups

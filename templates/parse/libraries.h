// The common parts of CUDA's libraries. Taking any argument makes the analysis assume that
// they write through every pointer that they are given.
#ifndef PORTER_LIBRARIES
#define PORTER_LIBRARIES
#pragma clang force_cuda_host_device begin
namespace thrust {
template <class T> struct device_ptr {
  device_ptr(T* = nullptr);
  operator T*() const;
  T* get() const;
};
template <class T> T* device_pointer_cast(T*);
template <class T> T* raw_pointer_cast(T*);
template <class T> T* raw_pointer_cast(device_ptr<T>);
struct policy {
  policy on(cudaStream_t) const;
};
extern const policy device, host, seq;
namespace cuda {
extern const policy par;
}
using std::equal_to, std::greater, std::less, std::multiplies, std::plus;
template <class T> struct maximum {};
template <class T> struct minimum {};
PORTER_GIVES(void, sort) PORTER_GIVES(void, stable_sort) PORTER_GIVES(void, sort_by_key)
PORTER_GIVES(void, stable_sort_by_key) PORTER_GIVES(void, fill) PORTER_GIVES(void, sequence)
PORTER_GIVES(void, copy) PORTER_GIVES(void, transform) PORTER_GIVES(void, for_each)
PORTER_GIVES(void, inclusive_scan) PORTER_GIVES(void, exclusive_scan) PORTER_GIVES(void, swap)
template <class T, class... A> T* unique(policy, T*, A...);
template <class T, class... A> T reduce(policy, T*, A...);
template <class T, class... A> T reduce(device_ptr<T>, A...);
}  // namespace thrust

namespace cub {
#define PORTER_CUB(name) template <class... A> static cudaError_t name(A&&...);
struct Sum {};
struct Max {};
struct Min {};
struct DeviceRadixSort {
  PORTER_CUB(SortKeys) PORTER_CUB(SortPairs) PORTER_CUB(SortKeysDescending) PORTER_CUB(SortPairsDescending)
};
struct DeviceScan {
  PORTER_CUB(InclusiveSum) PORTER_CUB(ExclusiveSum)
};
struct DeviceReduce {
  PORTER_CUB(Sum) PORTER_CUB(Max) PORTER_CUB(Min)
};
template <class T, int... N> struct BlockReduce {
  struct TempStorage {};
  BlockReduce(TempStorage&);
  template <class... A> T Sum(A...);
  template <class... A> T Reduce(A...);
};
template <class T, int... N> using WarpReduce = BlockReduce<T, N...>;
}  // namespace cub

namespace cooperative_groups {
struct thread_group {
  void sync() const;
  unsigned size() const;
  unsigned thread_rank() const;
};
struct thread_block : thread_group {
  dim3 group_index() const;
  dim3 thread_index() const;
};
struct grid_group : thread_group {};
template <unsigned N> struct thread_block_tile : thread_group {
  PORTER_KEEPS(shfl) PORTER_KEEPS(shfl_up) PORTER_KEEPS(shfl_down) PORTER_KEEPS(shfl_xor)
};
thread_block this_thread_block();
grid_group this_grid();
void sync(const thread_group&);
template <unsigned N> thread_block_tile<N> tiled_partition(const thread_group&);
}  // namespace cooperative_groups

struct curandState {};
typedef curandState curandState_t, curandStatePhilox4_32_10_t;
PORTER_GIVES(void, curand_init) PORTER_GIVES(unsigned, curand) PORTER_GIVES(float, curand_uniform)
PORTER_GIVES(float, curand_normal) PORTER_GIVES(double, curand_uniform_double)
#pragma clang force_cuda_host_device end
#endif

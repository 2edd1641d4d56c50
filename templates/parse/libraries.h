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
using std::equal_to, std::greater, std::less, std::multiplies, std::plus, std::minus, std::negate;
using std::greater_equal, std::less_equal, std::not_equal_to, std::logical_and, std::logical_or;
using std::get, std::make_pair, std::make_tuple, std::pair, std::tuple, std::tie;
using std::distance, std::max, std::min;
template <class T = void> struct maximum {};
template <class T = void> struct minimum {};
template <class T = void> struct identity {};
template <class T> struct device_vector : std::vector<T> {
  template <class... A> device_vector(A...);
  device_ptr<T> data();
  T* begin();
  T* end();
};
template <class T> using host_vector = std::vector<T>;
template <class T> struct counting_iterator {
  counting_iterator(T = T());
  operator const T*() const;
};
template <class T> using constant_iterator = counting_iterator<T>;
template <class T> const T* make_counting_iterator(T);
template <class T> const T* make_constant_iterator(T);
template <class... A> char* make_discard_iterator(A...);

PORTER_GIVES(void, sort) PORTER_GIVES(void, stable_sort) PORTER_GIVES(void, sort_by_key)
PORTER_GIVES(void, stable_sort_by_key) PORTER_GIVES(void, fill) PORTER_GIVES(void, fill_n)
PORTER_GIVES(void, sequence) PORTER_GIVES(void, copy) PORTER_GIVES(void, copy_n)
PORTER_GIVES(void, transform) PORTER_GIVES(void, for_each) PORTER_GIVES(void, for_each_n)
PORTER_GIVES(void, inclusive_scan) PORTER_GIVES(void, inclusive_scan_by_key)
PORTER_GIVES(void, exclusive_scan) PORTER_GIVES(void, exclusive_scan_by_key)
PORTER_GIVES(void, swap) PORTER_GIVES(void, gather) PORTER_GIVES(void, scatter)
PORTER_GIVES(void, reverse) PORTER_GIVES(void, replace) PORTER_GIVES(void, replace_if)
PORTER_GIVES(void, adjacent_difference) PORTER_GIVES(void, tabulate)
PORTER_GIVES(long, count) PORTER_GIVES(long, count_if) PORTER_GIVES(bool, is_sorted)
PORTER_GIVES(bool, all_of) PORTER_GIVES(bool, any_of) PORTER_GIVES(bool, equal)

// A position in one of the ranges given, or a value from them.
struct position {
  template <class T> operator T() const;
  template <class T> long operator-(T) const;
  position operator*() const;
};
template <class T> long distance(T, position);
using positions = std::pair<position, position>;
PORTER_GIVES(position, unique) PORTER_GIVES(position, unique_copy) PORTER_GIVES(position, copy_if)
PORTER_GIVES(position, remove) PORTER_GIVES(position, remove_if) PORTER_GIVES(position, find)
PORTER_GIVES(position, partition) PORTER_GIVES(position, stable_partition)
PORTER_GIVES(position, max_element) PORTER_GIVES(position, min_element)
PORTER_GIVES(position, lower_bound) PORTER_GIVES(position, upper_bound)
PORTER_GIVES(positions, unique_by_key) PORTER_GIVES(positions, unique_by_key_copy)
PORTER_GIVES(positions, reduce_by_key) PORTER_GIVES(positions, minmax_element)
template <class T, class... A> T reduce(policy, T*, A...);
template <class T, class... A> T reduce(policy, device_ptr<T>, A...);
template <class T, class... A> T reduce(T*, A...);
template <class T, class... A> T reduce(device_ptr<T>, A...);
}  // namespace thrust

namespace cub {
#define PORTER_CUB(name) template <class... A> static cudaError_t name(A&&...);
#define PORTER_CUB_STEP(name) template <class... A> void name(A&&...);
#define PORTER_CUB_GROUP(name)                                        \
  struct TempStorage { char bytes[4]; };                              \
  name(TempStorage&);                                                 \
  name();
struct Sum { template <class T> T operator()(T, T) const; };
struct Max : Sum {};
struct Min : Sum {};
struct ArgMax : Sum {};
struct ArgMin : Sum {};
template <class K, class V> struct KeyValuePair {
  K key;
  V value;
  KeyValuePair(K = K(), V = V());
};
template <class T> struct DoubleBuffer {
  DoubleBuffer(T*, T*);
  T* Current();
  T* Alternate();
};
struct DeviceRadixSort {
  PORTER_CUB(SortKeys) PORTER_CUB(SortPairs) PORTER_CUB(SortKeysDescending) PORTER_CUB(SortPairsDescending)
};
using DeviceSegmentedRadixSort = DeviceRadixSort;
using DeviceSegmentedSort = DeviceRadixSort;
using DeviceMergeSort = DeviceRadixSort;
struct DeviceScan {
  PORTER_CUB(InclusiveSum) PORTER_CUB(ExclusiveSum) PORTER_CUB(InclusiveScan) PORTER_CUB(ExclusiveScan)
};
struct DeviceReduce {
  PORTER_CUB(Sum) PORTER_CUB(Max) PORTER_CUB(Min) PORTER_CUB(ArgMax) PORTER_CUB(ArgMin)
  PORTER_CUB(Reduce) PORTER_CUB(ReduceByKey)
};
using DeviceSegmentedReduce = DeviceReduce;
struct DeviceSelect {
  PORTER_CUB(Flagged) PORTER_CUB(If) PORTER_CUB(Unique)
};
using DevicePartition = DeviceSelect;
struct DeviceRunLengthEncode {
  PORTER_CUB(Encode)
};
struct DeviceHistogram {
  PORTER_CUB(HistogramEven) PORTER_CUB(HistogramRange)
};

enum BlockLoadAlgorithm {
  BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE,
  BLOCK_LOAD_WARP_TRANSPOSE,
};
enum BlockStoreAlgorithm {
  BLOCK_STORE_DIRECT, BLOCK_STORE_STRIPED, BLOCK_STORE_VECTORIZE, BLOCK_STORE_TRANSPOSE,
  BLOCK_STORE_WARP_TRANSPOSE,
};
enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };
enum BlockReduceAlgorithm {
  BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY, BLOCK_REDUCE_RAKING, BLOCK_REDUCE_WARP_REDUCTIONS,
};
template <class T, int... N> struct BlockLoad {
  PORTER_CUB_GROUP(BlockLoad)
  template <class From, class Items, class... A> void Load(const From*, Items&, A...);
};
template <class T, int... N> struct BlockStore {
  PORTER_CUB_GROUP(BlockStore) PORTER_CUB_STEP(Store)
};
template <class T, int... N> struct BlockReduce {
  PORTER_CUB_GROUP(BlockReduce)
  template <class... A> T Sum(A...);
  template <class... A> T Reduce(A...);
};
template <class T, int... N> struct BlockScan {
  PORTER_CUB_GROUP(BlockScan) PORTER_CUB_STEP(InclusiveSum) PORTER_CUB_STEP(ExclusiveSum)
  PORTER_CUB_STEP(InclusiveScan) PORTER_CUB_STEP(ExclusiveScan)
};
template <class Key, int Threads, int Items, class Value = void> struct BlockRadixSort {
  PORTER_CUB_GROUP(BlockRadixSort) PORTER_CUB_STEP(Sort) PORTER_CUB_STEP(SortDescending)
  PORTER_CUB_STEP(SortBlockedToStriped) PORTER_CUB_STEP(SortDescendingBlockedToStriped)
};
template <class T, int... N> using WarpLoad = BlockLoad<T, N...>;
template <class T, int... N> using WarpStore = BlockStore<T, N...>;
template <class T, int... N> using WarpReduce = BlockReduce<T, N...>;
template <class T, int... N> using WarpScan = BlockScan<T, N...>;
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

namespace nvcuda {
namespace wmma {}
namespace experimental {}
}  // namespace nvcuda

struct curandState {};
typedef curandState curandState_t, curandStatePhilox4_32_10_t;
PORTER_GIVES(void, curand_init) PORTER_GIVES(unsigned, curand) PORTER_GIVES(float, curand_uniform)
PORTER_GIVES(float, curand_normal) PORTER_GIVES(double, curand_uniform_double)
#pragma clang force_cuda_host_device end
#endif

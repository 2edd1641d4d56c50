// cub's sorts, all of them stable.
#pragma once

#include <numeric>

#include "basics.h"
#include "device.h"
#include "warp.h"

namespace cuda_on_cpu {

// Some bits of a key, as a number that orders as the key does.
struct Digits {
  bool descending;
  int first, end;

  template <typename Key>
  uint64_t of(const Key& key) const {
    constexpr uint64_t sign = uint64_t(1) << (8 * sizeof(Key) - 1);
    uint64_t bits = to_word(key);
    if (!std::is_integral_v<Key>) {
      bits = bits & sign && bits != sign ? ~bits & (2 * sign - 1) : bits | sign;
    } else if (std::is_signed_v<Key>) {
      bits ^= sign;
    }
    return end > first ? bits << (64 - end) >> (64 - end + first) : 0;
  }
  template <typename Key>
  bool operator()(const Key& a, const Key& b) const {
    return descending ? of(b) < of(a) : of(a) < of(b);
  }
};

// Sorts the items from `first` to `end`. The results may replace the inputs.
template <typename Keys, typename KeysOut, typename Values, typename ValuesOut, typename Before>
void sort(Keys keys, KeysOut keys_out, Values values, ValuesOut values_out, long long first,
          long long end, Before before) {
  std::vector<long long> order(std::max(end - first, 0ll));
  std::iota(order.begin(), order.end(), first);
  std::stable_sort(order.begin(), order.end(), [&](long long a, long long b) {
    const Value<Keys> left = keys[a], right = keys[b];
    return before(left, right);
  });
  const auto move = [&](auto from, auto to) {
    if constexpr (!std::is_null_pointer_v<decltype(from)>) {
      std::vector<Value<decltype(from)>> sorted;
      for (const long long i : order) sorted.push_back(from[i]);
      for (size_t i = 0; i < sorted.size(); ++i) to[first + i] = sorted[i];
    }
  };
  move(keys, keys_out);
  move(values, values_out);
}

// A sorted buffer becomes the current one.
template <typename T>
T* turn(cub::DoubleBuffer<T>& buffers, void* storage, long long count) {
  if (storage) std::copy_n(buffers.Current(), count, buffers.Alternate());
  if (storage) buffers.selector ^= 1;
  return buffers.Current();
}

// `Sorter::run` takes what follows the number of items.
template <typename Sorter>
struct DeviceSorts {
#define CUDA_ON_CPU_SORTS(Keys, Pairs, descending)                                                 \
  template <typename K, typename... Rest>                                                          \
  static cudaError_t Keys(void* storage, size_t& bytes, const K* keys, K* sorted, long long count, \
                          Rest... rest) {                                                          \
    return on_device(storage, bytes, [&] {                                                         \
      Sorter::run(keys, sorted, nullptr, nullptr, descending, count, rest...);                     \
    });                                                                                            \
  }                                                                                                \
  template <typename K, typename V, typename... Rest>                                              \
  static cudaError_t Pairs(void* storage, size_t& bytes, const K* keys, K* sorted,                 \
                           const V* values, V* moved, long long count, Rest... rest) {             \
    return on_device(storage, bytes, [&] {                                                         \
      Sorter::run(keys, sorted, values, moved, descending, count, rest...);                        \
    });                                                                                            \
  }                                                                                                \
  template <typename K, typename... Rest>                                                          \
  static cudaError_t Keys(void* storage, size_t& bytes, cub::DoubleBuffer<K>& keys,                \
                          long long count, Rest... rest) {                                         \
    K* sorted = turn(keys, storage, count);                                                        \
    return Keys(storage, bytes, sorted, sorted, count, rest...);                                   \
  }                                                                                                \
  template <typename K, typename V, typename... Rest>                                              \
  static cudaError_t Pairs(void* storage, size_t& bytes, cub::DoubleBuffer<K>& keys,               \
                           cub::DoubleBuffer<V>& values, long long count, Rest... rest) {          \
    K* sorted = turn(keys, storage, count);                                                        \
    V* moved = turn(values, storage, count);                                                       \
    return Pairs(storage, bytes, sorted, sorted, moved, moved, count, rest...);                    \
  }
  CUDA_ON_CPU_SORTS(SortKeys, SortPairs, false)
  CUDA_ON_CPU_SORTS(SortKeysDescending, SortPairsDescending, true)
  CUDA_ON_CPU_SORTS(StableSortKeys, StableSortPairs, false)
  CUDA_ON_CPU_SORTS(StableSortKeysDescending, StableSortPairsDescending, true)
#undef CUDA_ON_CPU_SORTS
};

// The threads hold consecutive items. With `striped`, they get every `all.count`th one.
template <typename K, size_t kItems, typename V, typename Before>
void sort_block(K (&keys)[kItems], V (&values)[kItems], bool striped, Before before,
                int valid = INT_MAX) {
  std::pair<K*, V*> own{keys, values};
  WholeBlock().together(own, [&](Parts<decltype(own)> all) {
    std::vector<std::pair<K, V>> items;
    for (int i = 0; i < all.count * kItems; ++i) {
      const auto& part = all[i / kItems];
      items.emplace_back(part.first[i % kItems], part.second[i % kItems]);
    }
    std::stable_sort(items.begin(), items.begin() + std::min<size_t>(valid, items.size()),
                     [&](auto& a, auto& b) { return before(a.first, b.first); });
    for (int i = 0; i < items.size(); ++i) {
      const auto& part = all[striped ? i % all.count : i / kItems];
      const int slot = striped ? i / all.count : i % kItems;
      part.first[slot] = items[i].first;
      part.second[slot] = items[i].second;
    }
  });
}

}  // namespace cuda_on_cpu

namespace cub {

struct DeviceRadixSort : cuda_on_cpu::DeviceSorts<DeviceRadixSort> {
  template <typename K, typename Values, typename Moved, typename... Stream>
  static void run(const K* keys, K* sorted, Values values, Moved moved, bool descending,
                  long long count, int first = 0, int end = 8 * sizeof(K), Stream...) {
    const cuda_on_cpu::Digits digits{descending, first, std::min<int>(end, 8 * sizeof(K))};
    cuda_on_cpu::sort(keys, sorted, values, moved, 0, count, digits);
  }
};

struct DeviceSegmentedRadixSort : cuda_on_cpu::DeviceSorts<DeviceSegmentedRadixSort> {
  template <typename K, typename Values, typename Moved, typename Starts, typename Ends,
            typename... Stream>
  static void run(const K* keys, K* sorted, Values values, Moved moved, bool descending, long long,
                  long long segments, Starts starts, Ends ends, int first = 0,
                  int end = 8 * sizeof(K), Stream...) {
    const cuda_on_cpu::Digits digits{descending, first, std::min<int>(end, 8 * sizeof(K))};
    for (long long i = 0; i < segments; ++i) {
      cuda_on_cpu::sort(keys, sorted, values, moved, starts[i], ends[i], digits);
    }
  }
};

struct DeviceSegmentedSort : cuda_on_cpu::DeviceSorts<DeviceSegmentedSort> {
  template <typename K, typename Values, typename Moved, typename Starts, typename Ends,
            typename... Stream>
  static void run(const K* keys, K* sorted, Values values, Moved moved, bool descending,
                  long long count, long long segments, Starts starts, Ends ends, Stream...) {
    DeviceSegmentedRadixSort::run(keys, sorted, values, moved, descending, count, segments, starts,
                                  ends);
  }
};

struct DeviceMergeSort {
#define CUDA_ON_CPU_SORTS(Keys, Pairs)                                                             \
  template <typename K, typename V, typename Before>                                               \
  static cudaError_t Pairs(void* storage, size_t& bytes, K keys, V values, long long count,        \
                           Before before, cudaStream_t = nullptr) {                                \
    return cuda_on_cpu::on_device(                                                                 \
        storage, bytes, [&] { cuda_on_cpu::sort(keys, keys, values, values, 0, count, before); }); \
  }                                                                                                \
  template <typename K, typename Before>                                                           \
  static cudaError_t Keys(void* storage, size_t& bytes, K keys, long long count, Before before,    \
                          cudaStream_t = nullptr) {                                                \
    return Pairs(storage, bytes, keys, nullptr, count, before);                                    \
  }
  CUDA_ON_CPU_SORTS(SortKeys, SortPairs)
  CUDA_ON_CPU_SORTS(StableSortKeys, StableSortPairs)
#undef CUDA_ON_CPU_SORTS
};

template <typename K, int kX, int kItems, typename V = NullType, auto... kTuning>
struct BlockRadixSort : cuda_on_cpu::Collective {
  using Collective::Collective;

#define CUDA_ON_CPU_SORT(name, descending, striped)                                              \
  void name(K (&keys)[kItems], V (&values)[kItems], int first = 0, int end = 8 * sizeof(K)) {    \
    cuda_on_cpu::sort_block(keys, values, striped, cuda_on_cpu::Digits{descending, first, end}); \
  }                                                                                              \
  void name(K (&keys)[kItems], int first = 0, int end = 8 * sizeof(K)) {                         \
    V values[kItems] = {};                                                                       \
    name(keys, values, first, end);                                                              \
  }
  CUDA_ON_CPU_SORT(Sort, false, false)
  CUDA_ON_CPU_SORT(SortDescending, true, false)
  CUDA_ON_CPU_SORT(SortBlockedToStriped, false, true)
  CUDA_ON_CPU_SORT(SortDescendingBlockedToStriped, true, true)
#undef CUDA_ON_CPU_SORT
};

template <typename K, int kX, int kItems, typename V = NullType, int kY = 1, int kZ = 1>
struct BlockMergeSort : cuda_on_cpu::Collective {
  using Collective::Collective;

  template <typename Before>
  void Sort(K (&keys)[kItems], V (&values)[kItems], Before before, int valid = INT_MAX, K = {}) {
    cuda_on_cpu::sort_block(keys, values, false, before, valid);
  }
  template <typename Before, typename = std::enable_if_t<std::is_invocable_v<Before&, K&, K&>>>
  void Sort(K (&keys)[kItems], Before before, int valid = INT_MAX, K = {}) {
    V values[kItems] = {};
    Sort(keys, values, before, valid);
  }
  template <typename... Arguments>
  void StableSort(Arguments&&... arguments) {
    Sort(arguments...);
  }
};

}  // namespace cub

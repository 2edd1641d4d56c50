// cub's operations of a block.
#pragma once

#include "warp.h"

namespace cub {

enum BlockLoadAlgorithm {
  BLOCK_LOAD_DIRECT,
  BLOCK_LOAD_STRIPED,
  BLOCK_LOAD_VECTORIZE,
  BLOCK_LOAD_TRANSPOSE,
  BLOCK_LOAD_WARP_TRANSPOSE,
  BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED,
};
enum BlockStoreAlgorithm {
  BLOCK_STORE_DIRECT,
  BLOCK_STORE_STRIPED,
  BLOCK_STORE_VECTORIZE,
  BLOCK_STORE_TRANSPOSE,
  BLOCK_STORE_WARP_TRANSPOSE,
  BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED,
};
enum BlockReduceAlgorithm {
  BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY,
  BLOCK_REDUCE_RAKING,
  BLOCK_REDUCE_WARP_REDUCTIONS,
};
enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };

template <typename T, int kX, int kItems, BlockLoadAlgorithm kHow = BLOCK_LOAD_DIRECT, int kY = 1,
          int kZ = 1, int = 0>
using BlockLoad = cuda_on_cpu::Transfer<T, kX * kY * kZ, kItems, kHow == BLOCK_LOAD_STRIPED>;

template <typename T, int kX, int kItems, BlockStoreAlgorithm kHow = BLOCK_STORE_DIRECT, int kY = 1,
          int kZ = 1, int = 0>
using BlockStore = cuda_on_cpu::Transfer<T, kX * kY * kZ, kItems, kHow == BLOCK_STORE_STRIPED>;

// Only thread 0 gets the result, as on a GPU.
template <typename T, int kX, BlockReduceAlgorithm = BLOCK_REDUCE_WARP_REDUCTIONS, int kY = 1,
          int kZ = 1, int = 0>
struct BlockReduce : cuda_on_cpu::Collective {
  using Collective::Collective;

  template <typename Op>
  T Reduce(T value, Op op, int valid = kX * kY * kZ) {
    const T total = cuda_on_cpu::reduced(cuda_on_cpu::WholeBlock(), value, op, valid);
    return cuda_on_cpu::rank_in_block() ? value : total;
  }
  template <size_t kItems, typename Op>
  T Reduce(T (&items)[kItems], Op op) {
    return Reduce(cuda_on_cpu::fold_items(items, op), op);
  }
  T Sum(T value, int valid = kX * kY * kZ) { return Reduce(value, cub::Sum(), valid); }
  template <size_t kItems>
  T Sum(T (&items)[kItems]) {
    return Reduce(items, cub::Sum());
  }
};

// The last argument, if any, takes the block's total, or is called with it for what comes first.
template <typename T, int kX, BlockScanAlgorithm = BLOCK_SCAN_RAKING, int kY = 1, int kZ = 1,
          int = 0>
struct BlockScan : cuda_on_cpu::Collective {
  using Collective::Collective;

  template <typename In, typename Out, typename Op, typename... Last>
  void InclusiveScan(In&& values, Out& results, Op op, Last&... last) {
    scan(values, results, true, nullptr, op, last...);
  }
  template <typename In, typename Out, typename Third, typename... Rest>
  void ExclusiveScan(In&& values, Out& results, Third third, Rest&&... rest) {
    if constexpr (std::is_invocable_v<Third&, T&, T&>) {
      scan(values, results, false, nullptr, third, rest...);
    } else {
      const T first = third;
      scan(values, results, false, &first, rest...);
    }
  }
  template <typename In, typename Out, typename... Last>
  void InclusiveSum(In&& values, Out& results, Last&... last) {
    InclusiveScan(values, results, Sum(), last...);
  }
  template <typename In, typename Out, typename... Last>
  void ExclusiveSum(In&& values, Out& results, Last&... last) {
    ExclusiveScan(values, results, T(), Sum(), last...);
  }

 private:
  template <typename... Rest>
  static void scan(T value, T& result, Rest&&... rest) {
    T items[] = {value};
    scan(items, items, rest...);
    result = items[0];
  }

  template <size_t kItems, typename Op, typename... Last>
  static void scan(T (&values)[kItems], T (&results)[kItems], bool inclusive, const T* first, Op op,
                   Last&... last) {
    const cuda_on_cpu::WholeBlock block;
    auto threads = cuda_on_cpu::scanned(block, cuda_on_cpu::fold_items(values, op), op);
    T before = first ? *first : threads.exclusive;
    bool started = (finish(threads.total, before, last) || ... || first);
    if (!threads.is_first) before = started ? T(op(before, threads.exclusive)) : threads.exclusive;
    started |= !threads.is_first;
    for (size_t i = 0; i < kItems; ++i, started = true) {
      const T after = started ? T(op(before, values[i])) : values[i];
      results[i] = inclusive ? after : before;
      before = after;
    }
  }

  static bool finish(T total, T&, T& wanted) { return wanted = total, false; }

  // The first warp calls it, and thread 0's answer counts.
  template <typename Callback>
  static bool finish(T total, T& before, Callback& callback) {
    if (cuda_on_cpu::rank_in_block() < 32) before = callback(total);
    before = cuda_on_cpu::broadcast(cuda_on_cpu::WholeBlock(), before, 0);
    return true;
  }
};

template <typename T, int kX, int kItems, bool = false, int kY = 1, int kZ = 1, int = 0>
struct BlockExchange : cuda_on_cpu::Collective {
  using Collective::Collective;

#define CUDA_ON_CPU_EXCHANGE(name, from, to)               \
  template <typename Out>                                  \
  void name(T (&values)[kItems], Out (&results)[kItems]) { \
    move(values, results, from, to);                       \
  }                                                        \
  void name(T (&items)[kItems]) { name(items, items); }
  CUDA_ON_CPU_EXCHANGE(BlockedToStriped, blocked, striped)
  CUDA_ON_CPU_EXCHANGE(StripedToBlocked, striped, blocked)
  CUDA_ON_CPU_EXCHANGE(BlockedToWarpStriped, blocked, warp_striped)
  CUDA_ON_CPU_EXCHANGE(WarpStripedToBlocked, warp_striped, blocked)
#undef CUDA_ON_CPU_EXCHANGE

#define CUDA_ON_CPU_SCATTER(name, to)                                             \
  template <typename Out, typename Rank>                                          \
  void name(T (&values)[kItems], Out (&results)[kItems], Rank (&ranks)[kItems]) { \
    move(values, results, [&](int i) { return int(ranks[i]); }, to);              \
  }                                                                               \
  template <typename Rank>                                                        \
  void name(T (&items)[kItems], Rank (&ranks)[kItems]) {                          \
    name(items, items, ranks);                                                    \
  }
  CUDA_ON_CPU_SCATTER(ScatterToBlocked, blocked)
  CUDA_ON_CPU_SCATTER(ScatterToStriped, striped)
  CUDA_ON_CPU_SCATTER(ScatterToStripedGuarded, striped)
#undef CUDA_ON_CPU_SCATTER

 private:
  static constexpr int kThreads = kX * kY * kZ, kLanes = kThreads < 32 ? kThreads : 32;

  // Where in the block's tile this thread's item `i` is.
  static int blocked(int i) { return cuda_on_cpu::rank_in_block() * kItems + i; }
  static int striped(int i) { return i * kThreads + cuda_on_cpu::rank_in_block(); }
  static int warp_striped(int i) { return (WarpId() * kItems + i) * kLanes + LaneId(); }

  template <typename Out, typename From, typename To>
  static void move(T (&values)[kItems], Out (&results)[kItems], From from, To to) {
    static Uninitialized<T> tile[kThreads * kItems];
    __syncthreads();
    for (int i = 0; i < kItems; ++i) {
      if (from(i) >= 0) tile[from(i)].Alias() = values[i];
    }
    __syncthreads();
    for (int i = 0; i < kItems; ++i) results[i] = tile[to(i)].Alias();
  }
};

// For scans of a project's own: one warp goes over segments of what all threads stored.
template <typename T, int kThreads, int = 0>
struct BlockRakingLayout {
  enum {
    SHARED_ELEMENTS = kThreads,
    MAX_RAKING_THREADS = kThreads < 32 ? kThreads : 32,
    SEGMENT_LENGTH = (kThreads + MAX_RAKING_THREADS - 1) / MAX_RAKING_THREADS,
    RAKING_THREADS = (kThreads + SEGMENT_LENGTH - 1) / SEGMENT_LENGTH,
    GRID_ELEMENTS = RAKING_THREADS * SEGMENT_LENGTH,
    UNGUARDED = kThreads % RAKING_THREADS == 0,
  };
  struct alignas(16) TempStorage : Uninitialized<T[GRID_ELEMENTS]> {};

  static T* PlacementPtr(TempStorage& grid, unsigned rank) { return grid.Alias() + rank; }
  static T* RakingPtr(TempStorage& grid, unsigned rank) {
    return grid.Alias() + rank * SEGMENT_LENGTH;
  }
};

}  // namespace cub

// cub's operations of a warp, and the loads and stores that warps share with blocks.
#pragma once

#include "basics.h"

namespace cub {

template <int kLanes, int = 0>
unsigned WarpMask(unsigned warp) {
  const unsigned first = PowerOfTwo<kLanes>::VALUE && kLanes < 32 ? warp * kLanes : 0;
  return cuda_on_cpu::lowest_lanes(kLanes) << first;
}

template <int kLanes, typename T>
T ShuffleIndex(T value, int from, unsigned mask) {
  return cuda_on_cpu::Lanes{mask}.read(value, LaneId() / kLanes * kLanes + from % kLanes);
}

template <int kLanes, typename T>
T ShuffleUp(T value, int delta, int first, unsigned mask) {
  const int lane = LaneId();
  return cuda_on_cpu::Lanes{mask}.read(value, lane % kLanes - delta < first ? lane : lane - delta);
}

template <int kLanes, typename T>
T ShuffleDown(T value, int delta, int last, unsigned mask) {
  const int lane = LaneId();
  return cuda_on_cpu::Lanes{mask}.read(value, lane % kLanes + delta > last ? lane : lane + delta);
}

#define CUDA_ON_CPU_DIRECT(Arrangement, parameters, index)                                       \
  template <parameters typename T, size_t kItems, typename Source>                               \
  void LoadDirect##Arrangement(int rank, Source from, T (&items)[kItems], int valid = INT_MAX) { \
    for (int i = 0; i < kItems && int(index) < valid; ++i) items[i] = from[index];               \
  }                                                                                              \
  template <parameters typename T, size_t kItems, typename Target>                               \
  void StoreDirect##Arrangement(int rank, Target to, T (&items)[kItems], int valid = INT_MAX) {  \
    for (int i = 0; i < kItems && int(index) < valid; ++i) to[index] = items[i];                 \
  }
#define CUDA_ON_CPU_THREADS int kThreads,
CUDA_ON_CPU_DIRECT(Blocked, , rank * kItems + i)
CUDA_ON_CPU_DIRECT(Striped, CUDA_ON_CPU_THREADS, i * kThreads + rank)
#undef CUDA_ON_CPU_THREADS
#undef CUDA_ON_CPU_DIRECT

template <typename T, size_t kItems, typename Source, typename Default>
void LoadDirectBlocked(int rank, Source from, T (&items)[kItems], int valid, Default other) {
  for (T& item : items) item = other;
  cub::LoadDirectBlocked(rank, from, items, valid);
}

template <int kThreads, typename T, size_t kItems, typename Source, typename Default>
void LoadDirectStriped(int rank, Source from, T (&items)[kItems], int valid, Default other) {
  for (T& item : items) item = other;
  cub::LoadDirectStriped<kThreads>(rank, from, items, valid);
}

}  // namespace cub

namespace cuda_on_cpu {

struct Collective {
  struct TempStorage {
    char unused;
  };

  Collective() = default;
  Collective(TempStorage&) {}
};

template <int kLanes>
Lanes logical_warp() {
  return {cub::WarpMask<kLanes>(lane_in_warp() / kLanes)};
}

template <typename T, int kThreads, int kItems, bool kStriped>
struct Transfer : Collective {
  using Collective::Collective;

  template <typename Source, typename... Bounds>
  void Load(Source from, T (&items)[kItems], Bounds... bounds) {
    if (kStriped) return cub::LoadDirectStriped<kThreads>(rank(), from, items, bounds...);
    cub::LoadDirectBlocked(rank(), from, items, bounds...);
  }
  template <typename Target>
  void Store(Target to, T (&items)[kItems], int valid = INT_MAX) {
    if (kStriped) return cub::StoreDirectStriped<kThreads>(rank(), to, items, valid);
    cub::StoreDirectBlocked(rank(), to, items, valid);
  }
  static int rank() { return rank_in_block() % kThreads; }
};

}  // namespace cuda_on_cpu

namespace cub {

template <typename T, int kLanes = 32, int = 0>
struct WarpReduce : cuda_on_cpu::Collective {
  using Collective::Collective;

  template <typename Op>
  T Reduce(T value, Op op, int valid = kLanes) {
    return cuda_on_cpu::reduced(cuda_on_cpu::logical_warp<kLanes>(), value, op, valid);
  }
  T Sum(T value, int valid = kLanes) { return Reduce(value, cub::Sum(), valid); }
  T Max(T value, int valid = kLanes) { return Reduce(value, cub::Max(), valid); }
  T Min(T value, int valid = kLanes) { return Reduce(value, cub::Min(), valid); }
};

template <typename T, int kLanes = 32, int = 0>
struct WarpScan : cuda_on_cpu::Collective {
  using Collective::Collective;

  template <typename Op>
  void InclusiveScan(T value, T& result, Op op, T& total) {
    const auto scan = scanned(value, op);
    result = scan.inclusive, total = scan.total;
  }
  template <typename Op>
  void ExclusiveScan(T value, T& result, Op op, T& total) {
    const auto scan = scanned(value, op);
    result = scan.exclusive, total = scan.total;
  }
  template <typename Op>
  void ExclusiveScan(T value, T& result, T first, Op op, T& total) {
    auto scan = scanned(value, op);
    result = scan.is_first ? first : T(op(first, scan.exclusive)), total = scan.total;
  }
  template <typename Op>
  void Scan(T value, T& inclusive, T& exclusive, Op op) {
    const auto scan = scanned(value, op);
    inclusive = scan.inclusive, exclusive = scan.exclusive;
  }
  template <typename Op>
  void Scan(T value, T& inclusive, T& exclusive, T first, Op op) {
    auto scan = scanned(value, op);
    inclusive = op(first, scan.inclusive);
    exclusive = scan.is_first ? first : T(op(first, scan.exclusive));
  }

  template <typename Op>
  void InclusiveScan(T value, T& result, Op op) {
    InclusiveScan(value, result, op, value);
  }
  template <typename Op>
  void ExclusiveScan(T value, T& result, Op op) {
    ExclusiveScan(value, result, op, value);
  }
  template <typename Op>
  void ExclusiveScan(T value, T& result, T first, Op op) {
    ExclusiveScan(value, result, first, op, value);
  }
  void InclusiveSum(T value, T& result) { InclusiveScan(value, result, Sum()); }
  void InclusiveSum(T value, T& result, T& total) { InclusiveScan(value, result, Sum(), total); }
  void ExclusiveSum(T value, T& result) { ExclusiveSum(value, result, value); }
  void ExclusiveSum(T value, T& result, T& total) {
    ExclusiveScan(value, result, T(), Sum(), total);
  }

  T Broadcast(T value, unsigned from) {
    return cuda_on_cpu::broadcast(cuda_on_cpu::logical_warp<kLanes>(), value, from);
  }

 private:
  template <typename Op>
  static auto scanned(T value, Op op) {
    return cuda_on_cpu::scanned(cuda_on_cpu::logical_warp<kLanes>(), value, op);
  }
};

enum WarpLoadAlgorithm {
  WARP_LOAD_DIRECT,
  WARP_LOAD_STRIPED,
  WARP_LOAD_VECTORIZE,
  WARP_LOAD_TRANSPOSE
};
enum WarpStoreAlgorithm {
  WARP_STORE_DIRECT,
  WARP_STORE_STRIPED,
  WARP_STORE_VECTORIZE,
  WARP_STORE_TRANSPOSE,
};

template <typename T, int kItems, WarpLoadAlgorithm kHow = WARP_LOAD_DIRECT, int kLanes = 32,
          int = 0>
using WarpLoad = cuda_on_cpu::Transfer<T, kLanes, kItems, kHow == WARP_LOAD_STRIPED>;

template <typename T, int kItems, WarpStoreAlgorithm kHow = WARP_STORE_DIRECT, int kLanes = 32,
          int = 0>
using WarpStore = cuda_on_cpu::Transfer<T, kLanes, kItems, kHow == WARP_STORE_STRIPED>;

}  // namespace cub

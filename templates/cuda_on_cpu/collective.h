// What the threads of a warp or a block compute together.
//
// Each thread offers the address of its part and waits. The first to run again does the work for
// all, since the others' stacks stand still until it waits in its turn.
#pragma once

#include "cuda.h"

#pragma GCC visibility push(hidden)
namespace cuda_on_cpu {

inline unsigned rank_in_block() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}
inline unsigned lane_in_warp() { return rank_in_block() % 32; }
inline unsigned lowest_lanes(unsigned count) { return count < 32 ? (1u << count) - 1 : ~0u; }

template <typename T>
struct Part {
  T& value;
  bool done;
};

// The parts of the threads that came, in the order of their ranks.
template <typename T>
struct Parts {
  const uint64_t* addresses;
  int count;

  Part<T>& part(int rank) const { return *reinterpret_cast<Part<T>*>(addresses[rank]); }
  T& operator[](int rank) const { return part(rank).value; }

  template <typename Work>
  void finish(Work& work) const {
    for (int rank = 0; rank < count; ++rank) part(rank).done = true;
    work(*this);
  }
};

struct WholeBlock {
  template <typename T, typename Work>
  void together(T& value, Work work) const {
    Part<T> own{value, false};
    const Offers all = barrier(reinterpret_cast<uintptr_t>(&own));
    if (!own.done) Parts<T>{all.values, all.count}.finish(work);
  }
};

struct Lanes {
  unsigned mask;

  template <typename T, typename Work>
  void together(T& value, Work work) const {
    Part<T> own{value, false};
    const Exchange all = exchange(mask, reinterpret_cast<uintptr_t>(&own));
    if (own.done) return;
    uint64_t addresses[32];
    int count = 0;
    for (int lane = 0; lane < 32; ++lane) {
      if (all.present >> lane & 1) addresses[count++] = all.values[lane];
    }
    Parts<T>{addresses, count}.finish(work);
  }

  // The value of lane `from`, of any size.
  template <typename T>
  T read(T value, int from) const {
    for (size_t start = 0; start < sizeof(T); start += 8) {
      char* bytes = reinterpret_cast<char*>(&value) + start;
      const size_t size = sizeof(T) - start < 8 ? sizeof(T) - start : 8;
      uint64_t word = 0;
      memcpy(&word, bytes, size);
      word = __shfl_sync(mask, word, from);
      memcpy(bytes, &word, size);
    }
    return value;
  }
};

// As a tree, which rounds about as a GPU does. The operands keep their order.
template <typename T, typename Items, typename Op>
T fold(Items& items, long long first, long long end, Op& op) {
  if (end - first == 1) return items[first];
  const long long middle = first + (end - first) / 2;
  T left = cuda_on_cpu::fold<T>(items, first, middle, op);
  T right = cuda_on_cpu::fold<T>(items, middle, end, op);
  return op(left, right);
}

// Every thread gets the result for the first `limit` of them.
template <typename Threads, typename T, typename Op>
T reduced(Threads threads, T value, Op op, int limit = 1024) {
  threads.together(value, [&](Parts<T> all) {
    if (limit < 1) return;
    const T total = cuda_on_cpu::fold<T>(all, 0, limit < all.count ? limit : all.count, op);
    for (int rank = 0; rank < all.count; ++rank) all[rank] = total;
  });
  return value;
}

template <typename T>
struct Scanned {
  T inclusive, exclusive, total;
  bool is_first;  // and so has no exclusive result
};

template <typename Threads, typename T, typename Op>
Scanned<T> scanned(Threads threads, T value, Op op) {
  Scanned<T> own{value, value, value, false};
  threads.together(own, [&](Parts<Scanned<T>> all) {
    all[0].is_first = true;
    for (int rank = 1; rank < all.count; ++rank) {
      all[rank].exclusive = all[rank - 1].inclusive;
      all[rank].inclusive = op(all[rank].exclusive, all[rank].inclusive);
    }
    for (int rank = 0; rank < all.count; ++rank) all[rank].total = all[all.count - 1].inclusive;
  });
  return own;
}

// Every thread gets the value that the one of this rank has.
template <typename Threads, typename T>
T broadcast(Threads threads, T value, int from) {
  threads.together(value, [&](Parts<T> all) {
    const T chosen = all[from % all.count];
    for (int rank = 0; rank < all.count; ++rank) all[rank] = chosen;
  });
  return value;
}

}  // namespace cuda_on_cpu
#pragma GCC visibility pop

// Indexing of strided memory, on the host and in kernels.
#pragma once

#include <cstddef>
#include <cstdint>

#include "port/macros.h"

namespace port {

constexpr int kMaxRank = 9;

// Describes a copy between two strided buffers. With no source it is a fill with `value`.
struct StridedCopy {
  void* to;
  const void* from;
  uint64_t value;
  int64_t count;
  int rank;
  int64_t sizes[kMaxRank], to_strides[kMaxRank], from_strides[kMaxRank];

  bool is_plain() const { return from && rank == 1 && to_strides[0] == 1 && from_strides[0] == 1; }

  // Does the `length` elements from a position on, which lie in one row.
  template <class Word, class Int>
  PORT_HOST_DEVICE void run(Int position, int64_t length) const {
    int64_t to_offset = 0, from_offset = 0;
    for (int i = rank - 1; i >= 0; --i) {
      const Int size = sizes[i], rest = i ? position / size : 0, index = position - rest * size;
      to_offset += index * to_strides[i];
      from_offset += index * from_strides[i];
      position = rest;
    }
    for (int64_t i = 0; i < length; ++i) {
      static_cast<Word*>(to)[to_offset + i * to_strides[rank - 1]] =
          from ? static_cast<const Word*>(from)[from_offset + i * from_strides[rank - 1]]
               : static_cast<Word>(value);
    }
  }
};

struct DoubleWord {
  DoubleWord() = default;
  PORT_HOST_DEVICE explicit DoubleWord(uint64_t value) : low(value), high(0) {}
  uint64_t low, high;
};

// Calls `body` with an unsigned integer of the given width.
template <class Body>
void with_word(size_t bytes, Body body) {
  if (bytes == 1) body(uint8_t{});
  if (bytes == 2) body(uint16_t{});
  if (bytes == 4) body(uint32_t{});
  if (bytes == 8) body(uint64_t{});
  if (bytes == 16) body(DoubleWord{});
}

void launch_copy(const StridedCopy& copy, size_t element_size);

}  // namespace port

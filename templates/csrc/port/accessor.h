// Indexing of strided memory, on the host and in kernels.
#pragma once

#include <cstddef>
#include <cstdint>

#include "port/macros.h"

namespace port {

template <class T>
struct DefaultPtrTraits {
  using PtrType = T*;
};

template <class T>
struct RestrictPtrTraits {
  using PtrType = T* __restrict__;
};

// Borrows its sizes and strides from a tensor or from a packed accessor.
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Int = int64_t>
class TensorAccessor {
 public:
  PORT_HOST_DEVICE TensorAccessor(T* data, const Int* sizes, const Int* strides)
      : data_(data), sizes_(sizes), strides_(strides) {}

  PORT_HOST_DEVICE T* data() const { return data_; }
  PORT_HOST_DEVICE Int size(Int dim) const { return sizes_[dim]; }
  PORT_HOST_DEVICE Int stride(Int dim) const { return strides_[dim]; }

  PORT_HOST_DEVICE decltype(auto) operator[](Int i) const {
    T* row = data_ + i * strides_[0];
    if constexpr (N == 1) {
      return *row;
    } else {
      return TensorAccessor<T, N - 1, Traits, Int>(row, sizes_ + 1, strides_ + 1);
    }
  }

 private:
  typename Traits<T>::PtrType data_;
  const Int* sizes_;
  const Int* strides_;
};

// Holds its sizes and strides, so it can be passed to a kernel.
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Int = int64_t>
class GenericPackedTensorAccessor {
 public:
  template <class Size>
  GenericPackedTensorAccessor(T* data, const Size* sizes, const Size* strides) : data_(data) {
    for (size_t i = 0; i < N; ++i) {
      sizes_[i] = static_cast<Int>(sizes[i]);
      strides_[i] = static_cast<Int>(strides[i]);
    }
  }

  PORT_HOST_DEVICE T* data() const { return data_; }
  PORT_HOST_DEVICE Int size(Int dim) const { return sizes_[dim]; }
  PORT_HOST_DEVICE Int stride(Int dim) const { return strides_[dim]; }

  PORT_HOST_DEVICE decltype(auto) operator[](Int i) const {
    return TensorAccessor<T, N, Traits, Int>(data_, sizes_, strides_)[i];
  }

 private:
  typename Traits<T>::PtrType data_;
  Int sizes_[N];
  Int strides_[N];
};

template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<T, N, Traits, int32_t>;

template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<T, N, Traits, int64_t>;

// Elements that a kernel loads at once.
template <class T, int N>
struct alignas(sizeof(T) * N) AlignedVector {
  T val[N];
};

constexpr int kMaxRank = 9;

// A pointer with sizes and strides, of a rank that is known only at run time.
template <class T, class Int>
struct TensorInfo {
  T* data = nullptr;
  Int sizes[kMaxRank];
  Int strides[kMaxRank];
  int dims = 0;
};

// The offset of the element at a position in row-major order.
template <class T, class Int, int Dims>
struct IndexToOffset {
  PORT_HOST_DEVICE static Int get(Int position, const TensorInfo<T, Int>& info) {
    Int offset = 0;
    for (int i = (Dims < 0 ? info.dims : Dims) - 1; i > 0; --i) {
      offset += position % info.sizes[i] * info.strides[i];
      position /= info.sizes[i];
    }
    return offset + position * info.strides[0];
  }
};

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

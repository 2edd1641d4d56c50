// cub's iterators, which compute their items.
#pragma once

#include "basics.h"

namespace cuda_on_cpu {

// `Derived::at` gives the item at a position.
template <typename Derived, typename T>
struct Computed {
  using value_type = T;
  using reference = T;
  using pointer = T*;
  using difference_type = ptrdiff_t;
  using iterator_category = std::random_access_iterator_tag;
  ptrdiff_t position = 0;

  auto operator[](ptrdiff_t offset) const { return self().at(position + offset); }
  auto operator*() const { return (*this)[0]; }
  Derived& operator+=(ptrdiff_t offset) { return position += offset, static_cast<Derived&>(*this); }
  Derived& operator-=(ptrdiff_t offset) { return *this += -offset; }
  Derived& operator++() { return *this += 1; }
  Derived operator++(int) { return ++*this - 1; }
  Derived operator+(ptrdiff_t offset) const { return Derived(self()) += offset; }
  Derived operator-(ptrdiff_t offset) const { return *this + -offset; }
  ptrdiff_t operator-(const Computed& other) const { return position - other.position; }
  bool operator==(const Computed& other) const { return position == other.position; }
  bool operator!=(const Computed& other) const { return position != other.position; }
  const Derived& self() const { return static_cast<const Derived&>(*this); }
};

}  // namespace cuda_on_cpu

namespace cub {

template <typename T, typename Offset = ptrdiff_t>
struct CountingInputIterator : cuda_on_cpu::Computed<CountingInputIterator<T, Offset>, T> {
  CountingInputIterator(T first) { this->position = first; }
  T at(ptrdiff_t position) const { return position; }
};

template <typename T, typename Offset = ptrdiff_t>
struct ConstantInputIterator : cuda_on_cpu::Computed<ConstantInputIterator<T, Offset>, T> {
  T value;

  ConstantInputIterator(T value) : value(value) {}
  T at(ptrdiff_t) const { return value; }
};

template <typename T, typename Op, typename Source, typename Offset = ptrdiff_t>
struct TransformInputIterator
    : cuda_on_cpu::Computed<TransformInputIterator<T, Op, Source, Offset>, T> {
  Source source;
  mutable Op op;

  TransformInputIterator(Source source, Op op) : source(source), op(op) {}
  T at(ptrdiff_t position) const { return op(source[position]); }
};

template <typename Source, typename Offset = ptrdiff_t, typename T = cuda_on_cpu::Value<Source>>
struct ArgIndexInputIterator
    : cuda_on_cpu::Computed<ArgIndexInputIterator<Source, Offset, T>, KeyValuePair<Offset, T>> {
  Source source;

  ArgIndexInputIterator(Source source, ptrdiff_t first = 0) : source(source) {
    this->position = first;
  }
  KeyValuePair<Offset, T> at(ptrdiff_t position) const {
    return {Offset(position), source[position]};
  }
};

template <CacheLoadModifier kHint, typename T, typename Offset = ptrdiff_t>
struct CacheModifiedInputIterator
    : cuda_on_cpu::Computed<CacheModifiedInputIterator<kHint, T, Offset>, T> {
  const T* ptr;

  CacheModifiedInputIterator(const T* ptr) : ptr(ptr) {}
  T at(ptrdiff_t position) const { return ptr[position]; }
};

template <typename Offset = ptrdiff_t>
struct DiscardOutputIterator : cuda_on_cpu::Computed<DiscardOutputIterator<Offset>, NullType> {
  using value_type = void;
  struct Sink {
    template <typename T>
    void operator=(const T&) const {}
  };

  Sink at(ptrdiff_t) const { return {}; }
};

}  // namespace cub

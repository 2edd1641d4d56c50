// Lists of sizes and of other things, with what torch's lists can do and std::vector cannot.
#pragma once

#include <array>
#include <numeric>

#include "paddle/common/ddim.h"
#include "paddle/extension.h"

namespace port {

// A list of sizes or axes. A lone integer is a list of one.
struct Ints : std::vector<int64_t> {
  Ints() = default;
  Ints(int64_t only) : vector{only} {}
  Ints(std::initializer_list<int64_t> items) : vector(items) {}
  template <size_t N>
  Ints(const int64_t (&items)[N]) : vector(items, items + N) {}
  template <class Items, class = typename Items::value_type>
  Ints(const Items& items) : vector(items.begin(), items.end()) {}
};

template <class T, int InlineCapacity = 0>
struct SmallVector : std::vector<T> {
  using std::vector<T>::vector;
  SmallVector() = default;
  SmallVector(std::vector<T> items) : std::vector<T>(std::move(items)) {}
  void append(std::vector<T> items) { this->insert(this->end(), items.begin(), items.end()); }
};

using DimVector = SmallVector<int64_t>;

// Elements that live on in a tensor or in a variable.
template <class T>
struct Span {
  const T* Get() const { return first; }
  const T& operator[](size_t i) const { return first[i]; }
  const T& at(size_t i) const { return *slice(i, 1).first; }
  const T& front() const { return at(0); }
  const T& back() const { return at(count - 1); }
  Span slice(size_t start, size_t length = SIZE_MAX) const {
    PD_CHECK(start <= count && (length == SIZE_MAX || length <= count - start),
             "the position lies beyond the list's end");
    return {first + start, std::min(length, count - start)};
  }

  const T* first;
  size_t count;
};

inline Span<int64_t> span(const common::DDim& dims) { return {dims.Get(), size_t(dims.size())}; }
template <class T>
Span<T> span(const std::vector<T>& items) {
  return {items.data(), items.size()};
}
template <class T>
Span<T> span(Span<T> items) {
  return items;
}

// with: end Span
template <class T>
const T* end(Span<T> items) {
  return items.first + items.count;
}

// The list that torch makes from one element, or from an array.
template <class T>
std::vector<T> listed(const std::common_type_t<T>& only) {
  return {only};
}
template <class T, size_t N>
std::vector<T> listed(const std::array<T, N>& items) {
  return {items.begin(), items.end()};
}
template <class T, size_t N>
std::vector<T> listed(const T (&items)[N]) {
  return {items, items + N};
}

template <class T>
const T* begin(const std::vector<T>& items) {
  return items.data();
}
inline auto begin(const std::vector<bool>& flags) { return flags.begin(); }

inline const int64_t* end(const common::DDim& dims) { return dims.Get() + dims.size(); }
template <class T>
const T* end(const std::vector<T>& items) {
  return items.data() + items.size();
}
inline auto end(const std::vector<bool>& flags) { return flags.end(); }

template <class T>
std::vector<T> vec(const std::vector<T>& items) {
  return items;
}

template <class T>
std::vector<T> sublist(const std::vector<T>& items, size_t start, size_t count = SIZE_MAX) {
  PD_CHECK(start <= items.size(), "the slice starts beyond the list's end");
  return {items.begin() + start, items.begin() + start + std::min(count, items.size() - start)};
}

template <class T>
bool equals(const std::vector<T>& a, const std::common_type_t<std::vector<T>>& b) {
  return a == b;
}

template <class T>
std::vector<T> irange(std::common_type_t<T> begin, T end) {
  std::vector<T> numbers(std::max(begin, end) - begin);
  std::iota(numbers.begin(), numbers.end(), begin);
  return numbers;
}
template <class T>
std::vector<T> irange(T end) {
  return port::irange(0, end);
}

}  // namespace port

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

// Checks on an operator's arguments.
#pragma once

#include "port/core.h"

namespace port {

// A tensor with the name and position that a message calls it by.
struct TensorArg {
  TensorArg(const paddle::Tensor& tensor, const char* name, int pos)
      : tensor(tensor), name(name), pos(pos) {}
  const paddle::Tensor& operator*() const { return tensor; }
  const paddle::Tensor* operator->() const { return &tensor; }

  paddle::Tensor tensor;
  const char* name;
  int pos;
};

inline void check_same_gpu(const char* function, const std::vector<TensorArg>& args) {
  for (const TensorArg& arg : args) {
#ifndef PORTER_CUDA_ON_CPU
    PD_CHECK(arg->is_gpu(), function, ": '", arg.name, "' must be on the GPU");
#endif
    PD_CHECK(arg->place() == args[0]->place(), function, ": '", arg.name, "' and '", args[0].name,
             "' must be on the same device");
  }
}

inline void check_same_type(const char* function, const std::vector<TensorArg>& args) {
  for (const TensorArg& arg : args) {
    PD_CHECK(arg->dtype() == args[0]->dtype(), function, ": '", arg.name, "' is of ", arg->dtype(),
             ", but '", args[0].name, "' is of ", args[0]->dtype());
  }
}

inline void check_same_size(const char* function, const std::vector<TensorArg>& args) {
  for (const TensorArg& arg : args) {
    PD_CHECK(arg->shape() == args[0]->shape(), function, ": '", arg.name, "' and '", args[0].name,
             "' must have the same shape");
  }
}

inline void check_contiguous(const char* function, const std::vector<TensorArg>& args) {
  for (const TensorArg& arg : args) {
    PD_CHECK(port::is_contiguous(*arg), function, ": '", arg.name, "' must be contiguous");
  }
}

inline void check_dim(const char* function, const TensorArg& arg, int64_t rank) {
  PD_CHECK(arg->dims().size() == rank, function, ": '", arg.name, "' must have rank ", rank);
}

inline void check_type(const char* function, const TensorArg& arg, paddle::DataType dtype) {
  PD_CHECK(arg->dtype() == dtype, function, ": '", arg.name, "' must be of ", dtype);
}

// `a == b`, also where torch would first make a device or a list of one of them.
template <class A, class B>
bool same(const A& a, const B& b) {
  if constexpr (std::is_base_of_v<paddle::Place, A> && std::is_enum_v<B>) {
    return a.GetType() == b;
  } else if constexpr (std::is_base_of_v<std::vector<int64_t>, A> && std::is_integral_v<B>) {
    return a.size() == 1 && a[0] == b;
  } else if constexpr (std::is_class_v<B> && !std::is_class_v<A>) {
    return port::same(b, a);
  } else {
    return a == b;
  }
}

inline void check_device_type(const char* function, const std::vector<paddle::Tensor>& tensors,
                              paddle::AllocationType type) {
#ifdef PORTER_CUDA_ON_CPU
  type = paddle::AllocationType::CPU;
#endif
  for (const auto& t : tensors) {
    PD_CHECK(!t.defined() || t.place().GetType() == type, function, " expects tensors on ", type);
  }
}

inline void check_sizes(const char* function, const TensorArg& arg, const Ints& sizes) {
  const std::vector<int64_t>& expected = sizes;
  PD_CHECK(arg->shape() == expected, function, ": '", arg.name, "' must have the shape ", expected);
}

inline void check_size(const char* function, const TensorArg& arg, int64_t dim, int64_t size) {
  PD_CHECK(port::size(*arg, dim) == size, function, ": '", arg.name, "' must have size ", size,
           " along dimension ", dim);
}

inline void check_numel(const char* function, const TensorArg& arg, int64_t count) {
  PD_CHECK(port::numel(*arg) == count, function, ": '", arg.name, "' needs ", count, " elements");
}

inline void check_dim_range(const char* function, const TensorArg& arg, int64_t start,
                            int64_t end) {
  PD_CHECK(port::dim(*arg) >= start && port::dim(*arg) < end, function, ": '", arg.name,
           "' must have a rank from ", start, " to ", end - 1);
}

inline void check_types(const char* function, const TensorArg& arg,
                        const std::vector<paddle::DataType>& dtypes) {
  PD_CHECK(std::count(dtypes.begin(), dtypes.end(), arg->dtype()), function, ": '", arg.name,
           "' must not be of ", arg->dtype());
}

inline void check_same_numel(const char* function, const TensorArg& a, const TensorArg& b) {
  port::check_numel(function, b, port::numel(*a));
}

inline void check_same_dim(const char* function, const TensorArg& a, const TensorArg& b) {
  port::check_dim(function, b, port::dim(*a));
}

}  // namespace port

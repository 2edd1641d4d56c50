// Properties of tensors, access to their memory, and the small types of the helpers' arguments.
#pragma once

#if PORT_USES(memcpy|memmove|memset|memcmp)
#include <cstring>
#endif
#if PORT_USES(accumulate|iota|partial_sum)
#include <numeric>
#endif
#include <optional>

#include "paddle/extension.h"
#include "port/device.h"
#include "port/dtype.h"
#include "port/lists.h"

// With PADDLE_WITH_CUDA this header would need cuDNN's and cuBLAS's, for nothing that is used here.
#pragma push_macro("PADDLE_WITH_CUDA")
#undef PADDLE_WITH_CUDA
#include "paddle/phi/core/dense_tensor.h"
#pragma pop_macro("PADDLE_WITH_CUDA")

// PD_CHECK that needs no semicolon after it.
#define PORT_CHECK(CONDITION, ...)    \
  {                                   \
    PD_CHECK(CONDITION, __VA_ARGS__); \
  }

// with: PD_CHECK|PD_THROW|str
// Lets a message show a shape, or a tensor.
template <>
inline void common::ErrorMessage::build_string(const std::vector<int64_t>& sizes) {
  oss << '[';
  for (size_t i = 0; i < sizes.size(); ++i) oss << (i ? ", " : "") << sizes[i];
  oss << ']';
}
template <>
inline void common::ErrorMessage::build_string(const paddle::Tensor& t) {
  if (!t.defined()) return build_string("an undefined tensor");
  build_string("a tensor of ", t.dtype(), " with shape ", t.shape());
}

// with: PD_CHECK|PD_THROW|str AllocationType|GetType
// Paddle 2.6 does not print the type of a place.
template <>
inline void common::ErrorMessage::build_string(const paddle::AllocationType& type) {
  oss << phi::AllocationTypeStr(type);
}

namespace port {

// A number that remembers whether it is a flag, an integer or a float.
class Scalar {
 public:
  Scalar() = default;
  template <class T, class = std::enable_if_t<std::is_convertible_v<T, double>>>
  Scalar(T value) : real_(value) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      whole_ = value;
      dtype_ = std::is_same_v<T, bool> ? paddle::DataType::BOOL : paddle::DataType::INT64;
    } else {
      dtype_ = paddle::DataType::FLOAT32;
    }
  }

  // The dtype of a tensor made from it.
  paddle::DataType dtype() const { return dtype_; }
  template <class T>
  T to() const {
    const bool is_whole = std::is_integral_v<T> && dtype_ != paddle::DataType::FLOAT32;
    return is_whole ? static_cast<T>(whole_) : static_cast<T>(real_);
  }
  double toDouble() const { return to<double>(); }
  float toFloat() const { return to<float>(); }
  int toInt() const { return to<int>(); }
  int64_t toLong() const { return to<int64_t>(); }
  bool toBool() const { return to<bool>(); }
  Scalar operator-() const { return isFloatingPoint() ? Scalar(-real_) : Scalar(-whole_); }
  bool isFloatingPoint() const { return dtype_ == paddle::DataType::FLOAT32; }
  friend std::ostream& operator<<(std::ostream& out, const Scalar& number) {
    return number.dtype_ == paddle::DataType::FLOAT32 ? out << number.real_ : out << number.whole_;
  }

 private:
  double real_ = 0;
  int64_t whole_ = 0;
  paddle::DataType dtype_ = paddle::DataType::INT64;
};

inline paddle::Place place_of(paddle::AllocationType type) {
#ifdef PORTER_CUDA_ON_CPU
  type = paddle::AllocationType::CPU;
#endif
  if (type == paddle::AllocationType::GPU) return paddle::DefaultGPUPlace();
  return paddle::Place(type);
}

// A place, made as torch makes a device: a GPU without an index is the current one.
struct Device : paddle::Place {
  Device(const paddle::Place& place) : Place(place) {}
  Device(paddle::AllocationType type, int index = -1) : Place(port::place_of(type)) {
    if (index >= 0 && GetType() == paddle::AllocationType::GPU) device = index;
  }
  explicit Device(const std::string& name)
      : Device(name == "cpu" ? paddle::AllocationType::CPU : paddle::AllocationType::GPU,
               name.rfind("cuda:", 0) == 0 ? std::stoi(name.substr(5)) : -1) {
    PD_CHECK(name == "cpu" || name.rfind("cuda", 0) == 0, "there is no device ", name);
  }
};

// The dtype and place of a new tensor. Either may be left open.
class Options {
 public:
  Options() = default;
  Options(paddle::DataType dtype) : dtype_(dtype) {}
  Options(const paddle::Place& place) : place_(place) {}
  Options(paddle::AllocationType type) : place_(port::place_of(type)) {}
  Options(paddle::DataType dtype, const paddle::Place& place) : dtype_(dtype), place_(place) {}

  paddle::DataType dtype() const { return dtype_.value_or(paddle::DataType::FLOAT32); }
  paddle::Place device() const { return place_ ? *place_ : paddle::CPUPlace(); }
  Options dtype(paddle::DataType dtype) const { return Options(dtype).over(*this); }
  Options device(const paddle::Place& place) const { return Options(place).over(*this); }
  Options device(paddle::AllocationType type) const { return Options(type).over(*this); }

  // These options, with what they leave open taken from `base`.
  Options over(Options base) const {
    if (dtype_) base.dtype_ = dtype_;
    if (place_) base.place_ = place_;
    return base;
  }
  bool operator==(const Options& other) const {
    return dtype() == other.dtype() && device().GetType() == other.device().GetType();
  }
  bool operator!=(const Options& other) const { return !(*this == other); }
  friend std::ostream& operator<<(std::ostream& out, const Options& options) {
    return out << options.dtype() << " on " << options.device();
  }

 private:
  std::optional<paddle::DataType> dtype_;
  std::optional<paddle::Place> place_;
};

inline Options options(const paddle::Tensor& t) {
  return t.defined() ? Options(t.dtype(), t.place()) : Options(paddle::DataType::UNDEFINED);
}

inline paddle::DataType dtype(const Options& options) { return options.dtype(); }

// The order of a new tensor's elements: row-major, that of the tensor it is modelled on, or with
// the second dimension innermost.
enum class MemoryFormat { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };

inline bool is_gpu(const paddle::Place& place) {
  return place.GetType() == paddle::AllocationType::GPU;
}
inline bool is_gpu(const paddle::Tensor& t) { return t.defined() && t.is_gpu(); }

inline bool is_cpu(const paddle::Place& place) {
  return place.GetType() == paddle::AllocationType::CPU;
}
inline bool is_cpu(const paddle::Tensor& t) { return t.defined() && t.is_cpu(); }

// For macros that paste a device's name together.
constexpr paddle::AllocationType kCPU = paddle::AllocationType::CPU;
constexpr paddle::AllocationType kCUDA = paddle::AllocationType::GPU;

constexpr paddle::AllocationType kDeviceTypeCount = static_cast<paddle::AllocationType>(21);

// A kind of device that no tensor is on.
constexpr paddle::AllocationType absent_device(int number) {
  return static_cast<paddle::AllocationType>(100 + number);
}

inline int gpu_index(const paddle::Place& place) {
  return place.GetType() == paddle::AllocationType::GPU ? place.GetDeviceId() : -1;
}

inline int get_device(const paddle::Place& place) {
#ifdef PORTER_CUDA_ON_CPU
  return 0;
#else
  return port::gpu_index(place);
#endif
}
inline int64_t get_device(const paddle::Tensor& t) { return port::get_device(t.place()); }

inline std::optional<paddle::Place> device_of(const std::optional<paddle::Tensor>& t) {
  return t && t->defined() ? std::optional<paddle::Place>(t->place()) : std::nullopt;
}

// Makes a GPU the current one until the end of the scope.
class DeviceGuard {
 public:
  DeviceGuard(int index = -1) { set_index(index); }
  DeviceGuard(const DeviceGuard&) = delete;
#if PORT_USES(own:DeviceGuard)
  DeviceGuard(const paddle::Place& place) : DeviceGuard(port::gpu_index(place)) {}
  template <class T>
  DeviceGuard(const std::optional<T>& place) : DeviceGuard(place ? port::gpu_index(*place) : -1) {}
#endif
#if PORT_USES(own:set_device)
  void set_device(const paddle::Place& place) { set_index(port::gpu_index(place)); }
#endif
#if defined(PADDLE_WITH_CUDA) || defined(PORTER_CUDA_ON_CPU)
  void set_index(int index) {
    if (index < 0 || index == port::current_device()) return;
    if (previous_ < 0) previous_ = port::current_device();
    port::check_cuda(cudaSetDevice(index));
  }
  ~DeviceGuard() {
    if (previous_ >= 0) cudaSetDevice(previous_);
  }

 private:
  int previous_ = -1;
#else
  void set_index(int) {}
  ~DeviceGuard() {}
#endif
};

// Paddle records no graph inside an operator, so there is nothing to switch off.
struct NoGradGuard {
  NoGradGuard(bool /*enabled*/ = true) {}
  ~NoGradGuard() {}
};

// The size of a DenseTensor depends on how Paddle was built, so the helpers never construct one.
inline phi::DenseTensor& storage(const paddle::Tensor& t) {
  PD_CHECK(t.defined(), "the tensor is undefined");
  return *static_cast<phi::DenseTensor*>(t.impl().get());
}

// Paddle's own methods crash on an undefined tensor.
inline const paddle::Tensor& checked(const paddle::Tensor& t) {
  port::storage(t);
  return t;
}

inline int64_t wrap_dim(int64_t dim, int64_t rank) {
  const int64_t count = std::max<int64_t>(rank, 1);
  PD_CHECK(dim >= -count && dim < count, "dimension ", dim, " is out of range for rank ", rank);
  return dim < 0 ? dim + count : dim;
}

// To torch, an undefined tensor has the shape [0].
inline std::vector<int64_t> sizes(const paddle::Tensor& t) {
  return t.defined() ? t.shape() : std::vector<int64_t>{0};
}

inline int64_t dim(const paddle::Tensor& t) { return t.defined() ? t.dims().size() : 1; }

inline int64_t numel(const paddle::Tensor& t) { return t.defined() ? t.numel() : 0; }

inline paddle::DataType scalar_type(const paddle::Tensor& t) {
  return t.defined() ? t.dtype() : paddle::DataType::UNDEFINED;
}

inline int64_t size(const paddle::Tensor& t, int64_t dim) {
  if (!t.defined()) return port::wrap_dim(dim, 1);
  PD_CHECK(t.dims().size(), "a tensor without dimensions has no size along ", dim);
  return t.dims().at(port::wrap_dim(dim, t.dims().size()));
}

template <class Sizes = std::vector<int64_t>>
int64_t product(const Sizes& sizes) {
  return std::accumulate(std::begin(sizes), std::end(sizes), int64_t{1}, std::multiplies<>());
}

inline std::vector<int64_t> dense_strides(const Ints& sizes) {
  std::vector<int64_t> strides(sizes.size(), 1);
  for (size_t i = sizes.size(); i-- > 1;) {
    strides[i - 1] = strides[i] * std::max<int64_t>(sizes[i], 1);
  }
  return strides;
}

inline std::vector<int64_t> strides(const paddle::Tensor& t) {
  const auto& strides = port::storage(t).strides();
  if (t.numel() == 0 || strides.size() != t.dims().size()) return port::dense_strides(t.shape());
  return {strides.Get(), strides.Get() + strides.size()};
}

inline int64_t stride(const paddle::Tensor& t, int64_t dim) {
  return port::strides(t).at(port::wrap_dim(dim, t.dims().size()));
}

inline bool is_contiguous(const paddle::Tensor& t) {
  if (!t.defined()) return true;
  const auto& meta = port::storage(t).meta();
  if (meta.strides.size() != meta.dims.size() || t.numel() == 0) return true;
  int64_t expected = 1;
  for (int i = meta.dims.size() - 1; i >= 0; expected *= meta.dims[i--]) {
    if (meta.dims[i] != 1 && meta.strides[i] != expected) return false;
  }
  return true;
}

inline bool is_non_overlapping_and_dense(const paddle::Tensor& t) {
  const auto strides = port::strides(t);
  std::multimap<int64_t, int64_t> sizes;
  for (size_t i = 0; i < strides.size(); ++i) sizes.emplace(strides[i], t.dims()[i]);
  int64_t expected = 1;
  for (const auto& [stride, size] : sizes) {
    if (size > 1 && stride != expected) return false;
    expected *= std::max<int64_t>(size, 1);
  }
  return true;
}

inline bool is_floating_point(const paddle::Tensor& t) {
  return t.defined() && port::is_floating_point(t.dtype());
}

inline bool is_same(const paddle::Tensor& a, const paddle::Tensor& b) {
  return a.impl() == b.impl();
}

inline bool is_same_size(const paddle::Tensor& a, const paddle::Tensor& b) {
  return port::sizes(a) == port::sizes(b);
}

inline int64_t element_size(const paddle::Tensor& t) { return phi::SizeOf(t.dtype()); }

// Whether the count of t's elements, and the offset of each, are below `limit`.
inline bool fits_index(const paddle::Tensor& t, int64_t limit = INT32_MAX) {
  const auto strides = port::strides(t);
  int64_t last = 0;
  for (size_t i = 0; i < strides.size(); ++i) last += (t.dims()[i] - 1) * strides[i];
  return t.numel() < limit && last < limit;
}

inline int64_t nbytes(const paddle::Tensor& t) { return t.numel() * phi::SizeOf(t.dtype()); }

inline int64_t storage_offset(const paddle::Tensor& t) {
  return port::storage(t).meta().offset / port::element_size(t);
}

template <class T>
constexpr paddle::DataType dtype_of() {
  using Known = std::conditional_t<std::is_same_v<T, long long>, int64_t, T>;
#if PORT_USES(Float16|Float8|Complex)
  if constexpr (std::is_class_v<T>) {
    return T::template dtype<paddle::DataType>();
  } else {
    return phi::CppTypeToDataType<Known>::Type();
  }
#else
  return phi::CppTypeToDataType<Known>::Type();
#endif
}

template <class T>
using DtypeOf = std::integral_constant<paddle::DataType, port::dtype_of<T>()>;

// A writable pointer to the first element, or null if there is none. Checks the dtype.
template <class T = void>
T* data(const paddle::Tensor& t) {
  phi::DenseTensor& dense = port::storage(t);
  if constexpr (!std::is_void_v<T>) {
    const paddle::DataType expected = port::dtype_of<std::remove_const_t<T>>();
    PD_CHECK(t.dtype() == expected, "expected a tensor of ", expected, ", but got ", t.dtype());
  }
  return dense.numel() ? static_cast<T*>(dense.data()) : nullptr;
}

template <class T, size_t N>
TensorAccessor<T, N> accessor(const paddle::Tensor& t) {
  PD_CHECK(t.dims().size() == N, "expected ", N, " dimensions, but got ", t.shape());
  return {port::data<T>(t), t.dims().Get(), port::storage(t).strides().Get()};
}

template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Int = int64_t>
GenericPackedTensorAccessor<T, N, Traits, Int> packed_accessor(const paddle::Tensor& t) {
  PD_CHECK(t.dims().size() == N, "expected ", N, " dimensions, but got ", t.shape());
  PD_CHECK(uint64_t(t.numel()) <= uint64_t(std::numeric_limits<Int>::max()),
           "the tensor is too large for this accessor's index type");
  return {port::data<T>(t), t.dims().Get(), port::strides(t).data()};
}

template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
PackedTensorAccessor32<T, N, Traits> packed_accessor32(const paddle::Tensor& t) {
  return port::packed_accessor<T, N, Traits, int32_t>(t);
}

template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
PackedTensorAccessor64<T, N, Traits> packed_accessor64(const paddle::Tensor& t) {
  return port::packed_accessor<T, N, Traits, int64_t>(t);
}

template <class T, class Int>
TensorInfo<T, Int> tensor_info(const paddle::Tensor& t) {
  TensorInfo<T, Int> info{port::data<T>(t), {}, {}, t.dims().size()};
  std::copy_n(t.dims().Get(), info.dims, info.sizes);
  std::copy_n(port::strides(t).data(), info.dims, info.strides);
  return info;
}

constexpr int64_t kGrainSize = 32768;

template <class Body>
void parallel_for(int64_t begin, int64_t end, int64_t /*grain_size*/, const Body& body) {
  if (begin < end) body(begin, end);
}

template <class T, class Body, class Combine>
T parallel_reduce(int64_t begin, int64_t end, int64_t /*grain_size*/, T identity, const Body& body,
                  const Combine&) {
  return begin < end ? body(begin, end, identity) : identity;
}

}  // namespace port

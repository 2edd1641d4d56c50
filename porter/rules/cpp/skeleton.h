// The classes of the torch API, as porter parses user code against them. The rule rows are
// declared at the "rows:" lines. A member written out here has the same spelling in a port.
#include <algorithm>
#include <array>
#include <cassert>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <functional>
#include <iostream>
#include <limits>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <set>
#include <sstream>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#define PORTER_ANYWHERE __attribute__((host)) __attribute__((device))

namespace at {
class Tensor;
struct TensorOptions;

namespace detail {
template <class... Parts> [[noreturn]] void fail(const Parts&...);
template <class... Parts> void note(const Parts&...);
}  // namespace detail

enum class ScalarType {
  Byte, Char, Short, Int, Long, Half, Float, Double, Bool, BFloat16, Undefined
};
enum class DeviceType { CPU, CUDA, COMPILE_TIME_MAX_DEVICE_TYPES = 21 };
enum class MemoryFormat { Contiguous, Preserve };
enum class Layout { Strided };

struct Half {
  unsigned short x;
  Half() = default;
  PORTER_ANYWHERE Half(float);
  template <class T, class = std::enable_if_t<std::is_same_v<T, __half>>> PORTER_ANYWHERE Half(T);
  template <class T, class = std::enable_if_t<std::is_same_v<T, __half>>> PORTER_ANYWHERE operator T() const;
  PORTER_ANYWHERE operator float() const;
};
struct BFloat16 {
  unsigned short x;
  BFloat16() = default;
  PORTER_ANYWHERE BFloat16(float);
  PORTER_ANYWHERE operator float() const;
};
template <class T> PORTER_ANYWHERE Half& operator+=(Half&, T);
template <class T> PORTER_ANYWHERE Half& operator-=(Half&, T);
template <class T> PORTER_ANYWHERE Half& operator*=(Half&, T);
template <class T> PORTER_ANYWHERE Half& operator/=(Half&, T);
template <class T> PORTER_ANYWHERE BFloat16& operator+=(BFloat16&, T);

struct Scalar {
  Scalar();
  template <class T, class = std::enable_if_t<std::is_convertible_v<T, double>>> Scalar(T value);
  template <class T> T to() const;
  double toDouble() const;
  float toFloat() const;
  int toInt() const;
  int64_t toLong() const;
  bool toBool() const;
};

template <class T> struct ArrayRef {
  ArrayRef();
  ArrayRef(const T& only);
  ArrayRef(std::initializer_list<T> items);
  ArrayRef(const std::vector<T>& items);
  template <size_t N> ArrayRef(const std::array<T, N>& items);
  size_t size() const;
  bool empty() const;
  const T& operator[](size_t) const;
  const T& at(size_t) const;
  const T& front() const;
  const T& back() const;
  friend bool operator==(ArrayRef, ArrayRef) { return true; }
  friend bool operator!=(ArrayRef, ArrayRef) { return true; }
  // rows: ArrayRef
};
using IntArrayRef = ArrayRef<int64_t>;
using TensorList = ArrayRef<Tensor>;
template <class T> using optional = std::optional<T>;

struct Device {
  Device(DeviceType type, int index = -1);
  bool operator==(const Device&) const;
  bool operator!=(const Device&) const;
  // rows: Device
};

struct TensorOptions {
  TensorOptions();
  TensorOptions(ScalarType dtype);
  TensorOptions(Device device);
  TensorOptions(DeviceType device);
  bool operator==(const TensorOptions&) const;
  bool operator!=(const TensorOptions&) const;
  // rows: TensorOptions
};

template <class T> struct DefaultPtrTraits { using PtrType = T*; };
template <class T> struct RestrictPtrTraits { using PtrType = T*; };
template <class T, size_t N, template <class> class P = DefaultPtrTraits, class I = int64_t>
struct TensorAccessor {
  PORTER_ANYWHERE TensorAccessor(T* data, const I* sizes, const I* strides);
  PORTER_ANYWHERE TensorAccessor<T, N - 1, P, I> operator[](I) const;
  PORTER_ANYWHERE I size(I) const;
  PORTER_ANYWHERE I stride(I) const;
  PORTER_ANYWHERE T* data() const;
};
template <class T, template <class> class P, class I> struct TensorAccessor<T, 1, P, I> {
  PORTER_ANYWHERE TensorAccessor(T* data, const I* sizes, const I* strides);
  PORTER_ANYWHERE T& operator[](I) const;
  PORTER_ANYWHERE I size(I) const;
  PORTER_ANYWHERE I stride(I) const;
  PORTER_ANYWHERE T* data() const;
};
template <class T, size_t N, template <class> class P = DefaultPtrTraits, class I = int64_t>
struct GenericPackedTensorAccessor : TensorAccessor<T, N, P, I> {
  template <class Int> GenericPackedTensorAccessor(T* data, const Int* sizes, const Int* strides);
};
template <class T, size_t N, template <class> class P = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<T, N, P, int32_t>;
template <class T, size_t N, template <class> class P = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<T, N, P, int64_t>;

namespace indexing {
struct EllipsisIndexType {};
struct Slice {
  Slice(optional<int64_t> start = {}, optional<int64_t> stop = {}, optional<int64_t> step = {});
};
struct TensorIndex {
  TensorIndex(bool) = delete;
  TensorIndex(int index);
  TensorIndex(int64_t index);
  TensorIndex(const char* ellipsis);
  TensorIndex(std::nullopt_t none);
  TensorIndex(EllipsisIndexType ellipsis);
  TensorIndex(Slice slice);
  TensorIndex(const Tensor& tensor);
};
}  // namespace indexing
using Indices = std::initializer_list<indexing::TensorIndex>;

namespace cuda {
struct CUDAStream {
  operator cudaStream_t() const;
  // rows: CUDAStream
};
}  // namespace cuda

// rows: types
// rows: constants

struct Context {
  // rows: Context
};

class Tensor {
 public:
  Tensor();
  Tensor(const Tensor&);
  Tensor& operator=(const Tensor&) &;
  // rows: Tensor
};

struct TensorArg {
  TensorArg(const Tensor& tensor, const char* name, int pos);
  const Tensor& operator*() const;
  const Tensor* operator->() const;
  const Tensor& tensor;
  const char* name;
  int pos;
};

// rows: functions

namespace autograd {
using Variable = Tensor;
using variable_list = std::vector<Tensor>;
using tensor_list = std::vector<Tensor>;
struct SavedValue {
  template <class T> SavedValue& operator=(const T&);
  bool isNone() const;
  bool toBool() const;
  int64_t toInt() const;
  double toDouble() const;
  Tensor toTensor() const;
  const std::string& toStringRef() const;
  std::vector<int64_t> toIntList() const;
  std::vector<int64_t> toIntVector() const;
};
struct AutogradContext {
  std::map<std::string, SavedValue> saved_data;
  void save_for_backward(variable_list tensors);
  variable_list get_saved_variables() const;
  void mark_dirty(const variable_list& tensors);
  void mark_non_differentiable(const variable_list& tensors);
  void set_materialize_grads(bool value);
  bool needs_input_grad(size_t position) const;
};
template <class T> struct Function {
  template <class X = T, class... Args>
  static auto apply(Args&&... args) -> decltype(X::forward(nullptr, args...));
};
bool any_variable_requires_grad(const variable_list& tensors);
}  // namespace autograd
}  // namespace at

namespace c10 { using namespace at; }
namespace torch {
using namespace at;
using at::api::tensor;  // hides ATen's, which infers other dtypes
}  // namespace torch

// Global in torch. Seen through a directive, they leave room for a project's own of the same name.
namespace porter_global {
using at::CHECK;
using at::CHECK_EQ;
using at::CHECK_NE;
using at::CHECK_LT;
using at::CHECK_LE;
using at::CHECK_GT;
using at::CHECK_GE;
using at::gpuAtomicAdd;
using at::gpuAtomicAddNoReturn;
using at::gpuAtomicMax;
using at::gpuAtomicMin;
using at::gpuAtomicMul;
using at::THCCeilDiv;
using at::THCRoundUp;
using at::THCState;
using at::THCState_getCurrentStream;
using at::THCudaFree;
using at::THCudaMalloc;
}  // namespace porter_global
using namespace porter_global;

// rows: macros

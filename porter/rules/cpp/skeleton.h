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
#include <mutex>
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

struct cublasContext;
extern "C" int32_t porter_cuda_stream(int32_t device, void** stream);

namespace c10 {
template <class T> struct alignas(2 * sizeof(T)) complex {
  using value_type = T;
  T real_, imag_;
  complex() = default;
  constexpr complex(T real, T imag = 0) : real_(real), imag_(imag) {}
  template <class U> complex(const complex<U>& other);
  T real() const;
  T imag() const;
  void real(T value);
  void imag(T value);
  explicit operator bool() const;
  complex operator-() const;
  complex& operator+=(complex);
  complex& operator-=(complex);
  complex& operator*=(complex);
  complex& operator/=(complex);
  friend complex operator+(complex a, complex) { return a; }
  friend complex operator-(complex a, complex) { return a; }
  friend complex operator*(complex a, complex) { return a; }
  friend complex operator/(complex a, complex) { return a; }
  friend bool operator==(complex, complex) { return true; }
  friend bool operator!=(complex, complex) { return true; }
};
}  // namespace c10

namespace std {
template <class T> T real(const c10::complex<T>&);
template <class T> T imag(const c10::complex<T>&);
template <class T> T abs(const c10::complex<T>&);
template <class T> T arg(const c10::complex<T>&);
template <class T> T norm(const c10::complex<T>&);
template <class T> c10::complex<T> conj(const c10::complex<T>&);
template <class T> c10::complex<T> exp(const c10::complex<T>&);
template <class T> c10::complex<T> log(const c10::complex<T>&);
}  // namespace std

namespace at {
class Tensor;
struct TensorOptions;

namespace detail {
template <class... Parts> [[noreturn]] void fail(const Parts&...);
template <class... Parts> void note(const Parts&...);
extern int log_level;
}  // namespace detail

enum class ScalarType {
  Byte, Char, Short, Int, Long, Half, Float, Double, ComplexFloat, ComplexDouble, Bool, BFloat16,
  Float8_e5m2, Float8_e4m3fn, UInt16, UInt32, UInt64, Undefined
};
enum class DeviceType {
  CPU, CUDA, HIP, XPU, MPS, Meta, PrivateUse1, COMPILE_TIME_MAX_DEVICE_TYPES = 21
};
enum class MemoryFormat { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };
enum class Layout { Strided, Sparse };

#define PORTER_SMALL_FLOAT(NAME, BITS, CUDA)                                        \
  struct NAME {                                                                     \
    BITS x;                                                                         \
    NAME() = default;                                                               \
    NAME(float);                                                                    \
    constexpr NAME(BITS bits, std::true_type) : x(bits) {}                          \
    template <class T, class = std::enable_if_t<std::is_same_v<T, CUDA>>> NAME(T);  \
    template <class T, class = std::enable_if_t<std::is_same_v<T, CUDA>>> operator T() const; \
    operator float() const;                                                         \
    static constexpr std::true_type from_bits() { return {}; }                      \
    NAME operator-() const;                                                         \
  };                                                                                \
  template <class T> NAME& operator+=(NAME&, T);                                    \
  template <class T> NAME& operator-=(NAME&, T);                                    \
  template <class T> NAME& operator*=(NAME&, T);                                    \
  template <class T> NAME& operator/=(NAME&, T);
PORTER_SMALL_FLOAT(Half, unsigned short, __half)
PORTER_SMALL_FLOAT(BFloat16, unsigned short, __nv_bfloat16)
PORTER_SMALL_FLOAT(Float8_e4m3fn, unsigned char, void)
PORTER_SMALL_FLOAT(Float8_e5m2, unsigned char, void)
#undef PORTER_SMALL_FLOAT

namespace detail {
// A 16-bit float stays one beside another, or beside an integer.
template <class A, class B> constexpr bool keeps =
    (std::is_same_v<A, Half> || std::is_same_v<A, BFloat16>) &&
    (std::is_same_v<A, B> || std::is_integral_v<B>);
template <class A, class B>
using Kept = std::enable_if_t<keeps<A, B> || keeps<B, A>, std::conditional_t<keeps<A, B>, A, B>>;

// Under Paddle's names.
constexpr ScalarType UINT8 = ScalarType::Byte, INT8 = ScalarType::Char, INT16 = ScalarType::Short,
                     INT32 = ScalarType::Int, INT64 = ScalarType::Long, FLOAT16 = ScalarType::Half,
                     FLOAT32 = ScalarType::Float, FLOAT64 = ScalarType::Double;

// In the order of ScalarType.
using Elements = std::tuple<uint8_t, int8_t, int16_t, int32_t, int64_t, Half, float, double,
                            c10::complex<float>, c10::complex<double>, bool, BFloat16, Float8_e5m2,
                            Float8_e4m3fn, uint16_t, uint32_t, uint64_t>;
template <ScalarType D> using Element = std::tuple_element_t<size_t(D), Elements>;
template <class T, class... All> constexpr ScalarType position(std::tuple<All...>*) {
  int before = 0;
  ((std::is_same_v<T, All> || !++before) || ...);
  return ScalarType(before);
}
// What a case of a dispatch is read as. All small floats share the instance for float.
template <ScalarType D, class T = Element<D>>
using Case = std::conditional_t<std::is_class_v<T> && sizeof(T) < 4, float, T>;
template <ScalarType D, ScalarType... Others> using FirstOf = Case<D>;
// What a dispatch over a group of types is read as.
using FLOATING_TYPES = float;
using INTEGRAL_TYPES = int64_t;
using ALL_TYPES = float;
using COMPLEX_TYPES = c10::complex<float>;
using REDUCED_FLOATING_TYPES = float;
using FLOATING_AND_COMPLEX_TYPES = float;
using ALL_TYPES_AND_COMPLEX = float;
}  // namespace detail
template <class A, class B> detail::Kept<A, B> operator+(A, B);
template <class A, class B> detail::Kept<A, B> operator-(A, B);
template <class A, class B> detail::Kept<A, B> operator*(A, B);
template <class A, class B> detail::Kept<A, B> operator/(A, B);

struct Scalar {
  Scalar();
  template <class T, class = std::enable_if_t<std::is_convertible_v<T, double>>> Scalar(T value);
  template <class T> T to() const;
  double toDouble() const;
  float toFloat() const;
  int toInt() const;
  int64_t toLong() const;
  bool toBool() const;
  bool isFloatingPoint() const;
  Scalar operator-() const;
};

template <class T> struct ArrayRef {
  ArrayRef();
  ArrayRef(const T& only);
  ArrayRef(std::initializer_list<T> items);
  ArrayRef(const std::vector<T>& items);
  template <size_t N> ArrayRef(const std::array<T, N>& items);
  template <size_t N> ArrayRef(const T (&items)[N]);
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

// Lists with methods of their own. Under this name, the analysis takes them for plain ones.
namespace small {
template <class T> struct vector : std::vector<T> {
  vector();
  explicit vector(size_t count, const T& each = T());
  vector(std::initializer_list<T> items);
  vector(const std::vector<T>& items);
  vector(ArrayRef<T> items);
  template <class I, class = typename std::iterator_traits<I>::value_type> vector(I first, I last);
  void append(ArrayRef<T> items);
};
}  // namespace small
namespace shared {
template <class T> struct vector : std::vector<T> {
  vector();
  vector(std::initializer_list<T> items);
  vector(const std::vector<T>& items);
  vector(ArrayRef<T> items);
  // rows: List
};
}  // namespace shared

template <class K, class V> struct Dict {
  struct Entry {
    const K& key() const;
    const V& value() const;
  };
  const Entry* begin() const;
  const Entry* end() const;
  const Entry* find(const K& key) const;
  size_t size() const;
  bool empty() const;
  bool contains(const K& key) const;
  V at(const K& key) const;
  std::pair<const Entry*, bool> insert(K key, V value) const;
  std::pair<const Entry*, bool> insert_or_assign(K key, V value) const;
};

struct Device {
  using Type = DeviceType;
  Device(DeviceType type, int index = -1);
  explicit Device(const std::string& name);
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

// Each offers all of the rest, except where it has a row of its own.
namespace headeronly { using namespace at; }
namespace stable { using namespace at; }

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
  IntArrayRef toIntList() const;
  TensorList toTensorList() const;
  ArrayRef<double> toDoubleList() const;
  std::vector<int64_t> toIntVector() const;
  int64_t toSymInt() const;
  Scalar toScalar() const;
  ScalarType toScalarType() const;
  Device toDevice() const;
  template <class T> optional<T> toOptional() const;
  std::vector<SavedValue> toList() const;
  SavedValue get() const;
  std::vector<int64_t> toSymIntVector() const;
  std::vector<double> toDoubleVector() const;
  std::vector<Tensor> toTensorVector() const;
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
using at::WARP_BALLOT;
using at::WARP_SHFL;
using at::WARP_SHFL_DOWN;
using at::WARP_SHFL_UP;
using at::WARP_SHFL_XOR;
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
namespace detail { using at::detail::scalar_type; }
namespace caffe2 { using TypeMeta = at::ScalarType; }
using AOTITorchError = int32_t;

// rows: macros

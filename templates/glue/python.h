template <class T>
T at(const std::vector<T>& values, int64_t i) {
  return values.at(i < 0 ? i + values.size() : i);
}

inline std::vector<int64_t> slice(const std::vector<int64_t>& values, int64_t start, int64_t stop) {
  const int64_t count = values.size();
  start = std::clamp<int64_t>(start < 0 ? start + count : start, 0, count);
  stop = std::clamp<int64_t>(stop < 0 ? stop + count : stop, start, count);
  return {values.begin() + start, values.begin() + stop};
}

inline std::vector<int64_t> join(std::vector<int64_t> a, const std::vector<int64_t>& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

inline std::vector<int64_t> range(int64_t start, int64_t stop) {
  std::vector<int64_t> values;
  for (int64_t i = start; i < stop; ++i) values.push_back(i);
  return values;
}

inline port::Shape range_shape(port::Dim start, port::Dim stop) {
  port::Shape values;
  for (auto i = start; (i < stop).is(1); i = i + 1) values.dims.push_back(i);
  return values;
}

// One integer stands for `count` equal ones.
inline std::vector<int64_t> repeated(const std::vector<int64_t>& values, size_t count) {
  return values.size() == 1 ? std::vector<int64_t>(count, values[0]) : values;
}

inline port::Shape repeated_shape(port::Shape values, size_t count) {
  if (values.dims.size() == 1) values.dims.assign(count, port::Dim(values.dims[0]));
  return values;
}

inline int64_t product(const std::vector<int64_t>& values) {
  int64_t result = 1;
  for (int64_t value : values) result *= value;
  return result;
}

// Python's %, whose result has the sign of the divisor.
inline int64_t floor_mod(int64_t a, int64_t b) {
  PD_CHECK(b != 0, "(ZeroDivisionError) integer modulo by zero");
  return (a % b + b) % b;
}

// Python's //, which rounds down.
inline int64_t floor_div(int64_t a, int64_t b) {
  PD_CHECK(b != 0, "(ZeroDivisionError) integer division by zero");
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

inline double floor_quotient(double a, double b) {
  PD_CHECK(b != 0, "(ZeroDivisionError) float floor division by zero");
  const double rest = std::fmod(a, b);
  return std::round((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
}

inline double divisor(double value) {
  PD_CHECK(value != 0, "(ZeroDivisionError) division by zero");
  return value;
}

// Python's min, whose result is an integer or a float as the operand that it picks is.
inline port::Scalar smaller(port::Scalar a, port::Scalar b) {
  return b.toDouble() < a.toDouble() ? b : a;
}

inline port::Scalar larger(port::Scalar a, port::Scalar b) {
  return b.toDouble() > a.toDouble() ? b : a;
}

inline int64_t power(int64_t base, int64_t exponent) {
  PD_CHECK(exponent >= 0, "an integer is raised to a negative power");
  int64_t result = 1;
  while (exponent-- > 0) result *= base;
  return result;
}

// A Python number, from the text that it travels as.
inline port::Scalar number(const std::string& text) {
  if (text == "True" || text == "False") return text == "True";
  if (text.find_first_not_of("-0123456789") == std::string::npos) return std::stoll(text);
  return port::exact(text);
}

inline std::string spelled(port::Scalar number) {
  if (number.dtype() == paddle::DataType::BOOL) return number.toBool() ? "True" : "False";
  if (number.dtype() == paddle::DataType::INT64) return std::to_string(number.toLong());
  char text[32];
  std::snprintf(text, sizeof(text), "%a", number.toDouble());
  return text;
}

// The result of Python's arithmetic, which is an integer if both operands are.
inline port::Scalar like(double result, port::Scalar a, port::Scalar b) {
  const auto real = paddle::DataType::FLOAT32;
  if (a.dtype() == real || b.dtype() == real || result != std::floor(result)) return result;
  const double largest = std::max({std::fabs(a.toDouble()), std::fabs(b.toDouble()), std::fabs(result)});
  PD_CHECK(largest < 0x1p53, "an integer is too large; declare it as one in porter.toml");
  return int64_t(result);
}

inline int64_t whole(port::Scalar number) {
  PD_CHECK(number.dtype() != paddle::DataType::FLOAT32, "expected an integer, not a float");
  return number.toLong();
}

// The dtype of a tensor made from one element of another.
inline paddle::DataType number_type(paddle::DataType dtype) {
  if (port::is_floating_point(dtype)) return paddle::DataType::FLOAT32;
  return dtype == paddle::DataType::BOOL ? dtype : paddle::DataType::INT64;
}

inline paddle::Place current_gpu() {
#ifdef PADDLE_WITH_CUDA
  return paddle::GPUPlace(port::current_device());
#else
  PD_THROW("this operator needs a build with CUDA");
#endif
}

// In an eager call, the caller's own tensors: one for each input, or null where a copy will do.
inline std::vector<const paddle::Tensor*>& lent() {
  thread_local std::vector<const paddle::Tensor*> tensors;
  return tensors;
}

// In a graph, an operator may not change its inputs.
inline paddle::Tensor writable(const paddle::Tensor& t) {
  return lent().empty() ? port::clone(t) : t;
}

// In an eager call, a result may be an argument or a view of one.
inline paddle::Tensor result(const paddle::Tensor& t,
                             const std::vector<paddle::Tensor>& inputs = {}) {
  for (const auto* given : lent()) {
    const bool has_memory = given && t.defined() && t.numel() > 0;
    if (has_memory && port::storage(t).IsSharedWith(port::storage(*given))) return t;
  }
  return port::output(t, inputs);
}

// A copy of a tensor's handle for a `Tensor&` parameter, which the callee may assign to.
inline paddle::Tensor& handle(paddle::Tensor&& copy) { return copy; }

// Becomes a vector of whatever element type a parameter has.
template <class From>
struct Converted {
  std::vector<From> values;
  template <class To>
  operator std::vector<To>() const {
    return std::vector<To>(values.begin(), values.end());
  }
};

// As in torch's dispatcher, one tensor on a GPU is enough to choose the CUDA kernel.
template <class... Tensors>
bool any_on_gpu(const Tensors&... arguments) {
  struct {
    bool operator()(const paddle::Tensor& t) const { return t.defined() && t.is_gpu(); }
    bool operator()(const std::optional<paddle::Tensor>& t) const { return t && (*this)(*t); }
    bool operator()(const std::vector<paddle::Tensor>& list) const {
      return std::any_of(list.begin(), list.end(), *this);
    }
  } const is_there;
  return (is_there(arguments) || ...);
}

template <class Result>
Result no_kernel(const char* name) {
  PD_THROW(name, " has no kernel for the device of its arguments");
}

inline paddle::Tensor unwrapped(const std::optional<paddle::Tensor>& t) {
  return t.value_or(paddle::Tensor());
}

// An operator must define every output, also one that this call has no use for.
inline paddle::Tensor or_placeholder(const paddle::Tensor& t) {
  return t.defined() ? t : paddle::empty({1}, paddle::DataType::FLOAT32, paddle::CPUPlace());
}

// In eager mode, the gradient of an output that nothing used is undefined.
inline paddle::Tensor or_zeros(const paddle::Tensor& gradient, const paddle::Tensor& output) {
  return gradient.defined() && gradient.initialized() ? gradient : port::zeros_like(output);
}

// Numbers leave an operator as a tensor on the CPU.
template <class T>
paddle::Tensor boxed(const std::vector<T>& values) {
  const auto dtype = std::is_integral_v<T> ? paddle::DataType::INT64 : paddle::DataType::FLOAT64;
  auto box = paddle::empty({int64_t(values.size())}, dtype, paddle::CPUPlace());
  std::copy(values.begin(), values.end(), port::data<T>(box));
  return box;
}

template <class T>
std::vector<T> unboxed(const paddle::Tensor& box) {
  const auto host = port::cpu(box);
  return {port::data<T>(host), port::data<T>(host) + host.numel()};
}

// Lists of lists as one list: the number of rows, then each row after its length.
template <class T, class Rows>
std::vector<T> packed(const Rows& rows) {
  std::vector<T> flat{T(rows.size())};
  for (const auto& row : rows) {
    flat.push_back(T(row.size()));
    flat.insert(flat.end(), row.begin(), row.end());
  }
  return flat;
}

inline std::vector<int64_t> bytes(const std::string& text) {
  const auto* start = reinterpret_cast<const unsigned char*>(text.data());
  return std::vector<int64_t>(start, start + text.size());
}

inline std::string text(const std::vector<int64_t>& bytes) { return {bytes.begin(), bytes.end()}; }

inline std::vector<double> exact(const std::vector<std::string>& texts) {
  std::vector<double> values;
  for (const auto& text : texts) values.push_back(port::exact(text));
  return values;
}

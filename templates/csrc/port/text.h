// Values as text: for messages, and under the names that torch's code gives them.
#pragma once

#include "port/core.h"

namespace port {

template <class... Parts>
std::string str(const Parts&... parts) {
  return common::ErrorMessage(parts...).to_string();
}

template <class... Parts>
void warn(const Parts&... parts) {
  std::cerr << "Warning: " << port::str(parts...) << std::endl;
}

inline const char* name_of(paddle::DataType dtype) {
  using D = paddle::DataType;
  static const std::map<D, const char*> names = {
      {D::BOOL, "Bool"},     {D::UINT8, "Byte"},    {D::INT8, "Char"},    {D::INT16, "Short"},
      {D::INT32, "Int"},     {D::INT64, "Long"},    {D::FLOAT16, "Half"}, {D::BFLOAT16, "BFloat16"},
      {D::FLOAT32, "Float"}, {D::FLOAT64, "Double"}, {D::COMPLEX64, "ComplexFloat"},
      {D::COMPLEX128, "ComplexDouble"}};
  return names.count(dtype) ? names.at(dtype) : "Undefined";
}
inline std::string name_of(paddle::AllocationType type, bool lower_case = false) {
  if (type == paddle::AllocationType::GPU) return lower_case ? "cuda" : "CUDA";
  return lower_case ? "cpu" : "CPU";
}
inline std::string name_of(const paddle::Place& place) {
  return port::is_gpu(place) ? "cuda:" + std::to_string(place.GetDeviceId()) : "cpu";
}

// The C++ type of the elements.
inline const char* element_name(paddle::DataType dtype) {
  using D = paddle::DataType;
  static const std::map<D, const char*> names = {
      {D::BOOL, "bool"},         {D::UINT8, "unsigned char"},    {D::INT8, "signed char"},
      {D::INT16, "short int"},   {D::INT32, "int"},              {D::INT64, "long int"},
      {D::FLOAT16, "c10::Half"}, {D::BFLOAT16, "c10::BFloat16"}, {D::FLOAT32, "float"},
      {D::FLOAT64, "double"},    {D::COMPLEX64, "c10::complex<float>"},
      {D::COMPLEX128, "c10::complex<double>"}};
  return names.count(dtype) ? names.at(dtype) : "nullptr (uninitialized)";
}

// Writes what a stream does not take. In a class, the overloads see each other.
struct Shown {
  static std::string of(MemoryFormat format) {
    return std::array{"Contiguous", "Preserve", "ChannelsLast", "ChannelsLast3d"}[int(format)];
  }
  template <class T>
  static std::string of(const std::optional<T>& value) {
    return value ? of(*value) : "none";
  }
  template <class A, class B>
  static std::string of(const std::pair<A, B>& pair) {
    return "(" + of(pair.first) + ", " + of(pair.second) + ")";
  }
  template <class T>
  static std::string of(const T& value) {
    return items_of(value, 0);
  }
  template <class T, class = typename T::iterator,
            class = std::enable_if_t<!std::is_convertible_v<T, std::string_view>>>
  static std::string items_of(const T& items, int /*preferred*/) {
    std::string text;
    for (const auto& item : items) text += (text.empty() ? "" : ", ") + of(item);
    return "[" + text + "]";
  }
  template <class T>
  static std::string items_of(const T& value, long) {
    return port::str(value);
  }
};

template <class T>
std::string shown(const T& value) {
  return Shown::of(value);
}

// The least severity that is shown: 0 for INFO, then WARNING, ERROR and FATAL.
inline int& log_level() {
  static int level = 1;
  return level;
}

// One line of the log, which is written when the statement ends.
class Log {
 public:
  explicit Log(const char* severity) : level_(std::string_view("IWEF").find(*severity)) {}
  ~Log() noexcept(false) {
    if (level_ == 3) throw std::runtime_error(line_.str());
    if (level_ >= port::log_level()) std::cerr << line_.str() << std::endl;
  }
  std::ostream& stream() { return line_; }

 private:
  int level_;
  std::ostringstream line_;
};

inline std::string type_name(const Options& options) {
  return port::name_of(options.device().GetType()) + port::name_of(options.dtype()) + "Type";
}

}  // namespace port

// A check that a message can be streamed into.
#define PORT_EXPECT(...) \
  while (!(__VA_ARGS__)) port::Log("FATAL").stream() << "Expected " #__VA_ARGS__ ". "

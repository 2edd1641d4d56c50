// Passes objects, tuples and other values that an operator cannot carry, in an eager call.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <list>
#include <memory>
#include <set>
#include <string_view>
#include <typeindex>
#include <unordered_map>
#include <unordered_set>

#include "port/core.h"

namespace port {

template <class T, template <class...> class Template>
constexpr bool kIsA = false;
template <template <class...> class Template, class... A>
constexpr bool kIsA<Template<A...>, Template> = true;

template <class T, class = void>
constexpr bool kIsMap = false;
template <class T>
constexpr bool kIsMap<T, std::void_t<typename T::mapped_type>> = true;

template <class T>
constexpr bool kIsArray = false;
template <class T, size_t N>
constexpr bool kIsArray<std::array<T, N>> = true;

struct CustomClassHolder {
  virtual ~CustomClassHolder() = default;
};

// With brackets if the class has such a constructor, and else with braces.
template <class T, class... A>
T* construct(A&&... arguments) {
  if constexpr (std::is_constructible_v<T, A...>) {
    return new T(std::forward<A>(arguments)...);
  } else {
    return new T{std::forward<A>(arguments)...};
  }
}

// One call from Python. A value is two words, its kind and its text, and then what it holds. The
// tensors go beside the words.
class Exchange {
 public:
  // What Python holds of an object. Only by throwing can an unknown class become one of its bases.
  struct Object {
    std::shared_ptr<void> value;
    std::type_index type;
    void (*throw_pointer)(void*);
  };

  struct Reply {
    std::string words;
    std::deque<paddle::Tensor> tensors;
    void take(paddle::Tensor& target) {
      target.set_impl(tensors.front().impl());
      tensors.pop_front();
    }
  };

  static Reply& reply() {
    thread_local auto* reply = new Reply;
    return *reply;
  }

  Exchange(const std::vector<paddle::Tensor>& tensors, const std::string& words)
      : tensors_(tensors), words_(words) {
    words_ >> exact_;
    reply() = {};
  }

  template <class T>
  void label(const char* name) {
    labels_[typeid(T)] = name;
  }

  // With `borrows`, an object in the result is not Python's, and may be part of the first argument.
  template <class Function>
  void serve(Function* function, bool borrows = false) {
    borrows_ = borrows;
    try {
      call(function);
    } catch (const Mismatch&) {
      put("mismatch", std::to_string(position_));
    }
  }

 private:
  struct Mismatch {};

  template <class T>
  static constexpr bool kIsSet = kIsA<T, std::set> || kIsA<T, std::unordered_set>;
  template <class T>
  static constexpr bool kIsList =
      kIsA<T, std::vector> || kIsA<T, std::list> || kIsA<T, std::deque> || kIsSet<T>;
  template <class T>
  static constexpr bool kIsTuple = kIsA<T, std::tuple> || kIsA<T, std::pair>;
  template <class T>
  static constexpr bool kIsText = std::is_same_v<T, std::string> || std::is_same_v<T, const char*> ||
                                  std::is_same_v<T, std::string_view>;
  template <class T>
  static constexpr bool kIsObject =
      std::is_class_v<T> && !kIsList<T> && !kIsTuple<T> && !kIsText<T> && !kIsArray<T> &&
      !kIsMap<T> && !kIsA<T, std::optional> && !kIsA<T, std::shared_ptr> &&
      !kIsA<T, std::unique_ptr> && !std::is_same_v<T, paddle::Tensor> &&
      !std::is_same_v<T, Scalar> && !std::is_same_v<T, Device>;
  // An object is read as a reference to the one that Python holds.
  template <class T>
  using Read = std::conditional_t<kIsObject<T>, T&, T>;

  template <class Result, class... A>
  void call(Result (*function)(A...)) {
    std::tuple<Read<std::decay_t<A>>...> arguments{argument<std::decay_t<A>>()...};
    const auto run = [&](auto&... given) -> Result { return function(static_cast<A>(given)...); };
    if constexpr (std::is_void_v<Result>) {
      std::apply(run, arguments);
      put("none");
    } else {
      write(std::apply(run, arguments));
    }
  }

  template <class T>
  Read<T> argument() {
    ++position_;
    return read<T>();
  }

  template <class T>
  Read<T> read() {
    words_ >> kind_ >> text_;
    return convert<T>();
  }

  static void require(bool condition) {
    if (!condition) throw Mismatch();
  }

  // The value whose two words have just been read.
  template <class T>
  Read<T> convert() {
    if constexpr (kIsObject<T>) {
      return *object<T>();
    } else if constexpr (std::is_same_v<T, paddle::Tensor>) {
      require(kind_ == "tensor");
      return tensors_[next_tensor_++];
    } else if constexpr (std::is_same_v<T, paddle::DataType>) {
      const std::string name = kind_ == "dtype" ? text_ : text();
      for (int each = 1; each < static_cast<int>(T::NUM_DATA_TYPES); ++each) {
        if (phi::DataTypeToString(static_cast<T>(each)) == name) return static_cast<T>(each);
      }
      throw Mismatch();
    } else if constexpr (std::is_same_v<T, Device>) {
      const std::string name = kind_ == "device" ? text_ : text();
      if (name.rfind("cpu", 0) == 0) return Device(paddle::AllocationType::CPU);
      require(name.rfind("cuda", 0) == 0);
      return Device(paddle::AllocationType::GPU, name.size() > 5 ? std::atoi(&name[5]) : -1);
    } else if constexpr (std::is_same_v<T, Scalar>) {
      if (kind_ == "tensor") read_number_in_tensor();
      if (kind_ == "bool") return convert<bool>();
      return kind_ == "int" ? Scalar(convert<int64_t>()) : Scalar(convert<double>());
    } else if constexpr (std::is_enum_v<T>) {
      return static_cast<T>(number<std::underlying_type_t<T>>());
    } else if constexpr (std::is_arithmetic_v<T>) {
      return number<T>();
    } else if constexpr (kIsText<T>) {
      const std::string& kept = texts_.emplace_back(text());
      if constexpr (std::is_pointer_v<T>) return kept.c_str(); else return kept;
    } else if constexpr (kIsA<T, std::optional>) {
      return kind_ == "none" ? T() : T(convert<typename T::value_type>());
    } else if constexpr (std::is_pointer_v<T>) {
      return kind_ == "none" ? nullptr : object<std::remove_pointer_t<T>>().get();
    } else if constexpr (kIsA<T, std::shared_ptr>) {
      return kind_ == "none" ? nullptr : object<typename T::element_type>();
    } else {
      return container<T>();
    }
  }

  template <class T>
  T container() {
    require(kind_ == (kIsMap<T> ? "dict" : "list"));
    const size_t count = std::stoull(text_);
    if constexpr (kIsTuple<T> || kIsArray<T>) {
      require(count == std::tuple_size_v<T>);
      return members<T>(std::make_index_sequence<std::tuple_size_v<T>>());
    } else {
      T items;
      for (size_t i = 0; i < count; ++i) {
        if constexpr (kIsMap<T>) {
          const auto key = read<typename T::key_type>();
          items.insert_or_assign(key, read<typename T::mapped_type>());
        } else {
          items.insert(items.end(), read<typename T::value_type>());
        }
      }
      return items;
    }
  }

  template <class T, size_t... I>
  T members(std::index_sequence<I...>) {
    return T{read<std::decay_t<std::tuple_element_t<I, T>>>()...};
  }

  template <class T>
  T number() {
    if (kind_ == "tensor" && !exact_) read_number_in_tensor();
    const bool is_whole = kind_ == "int" || kind_ == "bool";
    if constexpr (std::is_same_v<T, bool>) {
      require(kind_ == "bool" || (!exact_ && (is_whole || kind_ == "float" || kind_ == "none")));
      return std::strtod(text_.c_str(), nullptr) != 0;
    } else if constexpr (std::is_floating_point_v<T>) {
      require(kind_ == "float" || (is_whole && !exact_));
      return std::strtod(text_.c_str(), nullptr);
    } else {
      require(is_whole);
      const T value = std::is_signed_v<T> ? T(std::strtoll(text_.c_str(), nullptr, 10))
                                          : T(std::strtoull(text_.c_str(), nullptr, 10));
      require(std::to_string(value) == text_);
      return value;
    }
  }

  void read_number_in_tensor() {
    const paddle::Tensor& given = tensors_[next_tensor_++];
    require(given.numel() == 1);
    const auto host = given.copy_to(paddle::CPUPlace(), /*blocking=*/true);
    if (port::is_floating_point(host)) {
      kind_ = "float", text_ = spelled(*host.cast(paddle::DataType::FLOAT64).data<double>());
    } else {
      kind_ = "int", text_ = std::to_string(*host.cast(paddle::DataType::INT64).data<int64_t>());
    }
  }

  std::string text() const {
    require(kind_ == "str");
    std::string bytes;
    for (size_t i = 1; i < text_.size(); i += 2) bytes += std::stoi(text_.substr(i, 2), nullptr, 16);
    return bytes;
  }

  template <class T>
  std::shared_ptr<T> object() {
    require(kind_ == "object");
    const Object& held = *given_.emplace_back(reinterpret_cast<Object*>(std::stoull(text_)));
    if (held.type == typeid(T)) return std::static_pointer_cast<T>(held.value);
    try {
      held.throw_pointer(held.value.get());
    } catch (T* base) {
      return {held.value, base};
    } catch (...) {
    }
    throw Mismatch();
  }

  static void put(const char* kind, const std::string& text = "-") {
    reply().words += std::string(kind) + ' ' + text + ' ';
  }

  static std::string spelled(double number) {
    char text[32];
    std::snprintf(text, sizeof(text), "%a", number);
    return text;
  }

  // What the function owned may be moved from, which `Value` tells by not being a reference.
  template <class Value>
  void write(Value&& value) {
    using T = std::decay_t<Value>;
    if constexpr (kIsObject<T>) {
      if constexpr (std::is_reference_v<Value>) {
        if (borrows_ || holder(&value)) return write(&value);
      }
      if constexpr (std::is_constructible_v<T, Value>) {
        write(std::make_shared<T>(std::forward<Value>(value)));
      } else {
        PD_THROW("the function returns an object that cannot be copied");
      }
    } else if constexpr (std::is_same_v<T, paddle::Tensor>) {
      if (value.defined()) reply().tensors.push_back(value);
      put(value.defined() ? "tensor" : "none");
    } else if constexpr (std::is_same_v<T, paddle::DataType>) {
      put("dtype", phi::DataTypeToString(value));
    } else if constexpr (std::is_same_v<T, Device>) {
      put("device", port::is_gpu(value) ? "cuda:" + std::to_string(value.GetDeviceId()) : "cpu");
    } else if constexpr (std::is_same_v<T, Scalar>) {
      if (value.dtype() == paddle::DataType::BOOL) return write(value.toBool());
      value.dtype() == paddle::DataType::INT64 ? write(value.toLong()) : write(value.toDouble());
    } else if constexpr (std::is_enum_v<T>) {
      put("enum", std::to_string(static_cast<std::underlying_type_t<T>>(value)));
      write(labels_[typeid(T)]);
    } else if constexpr (std::is_floating_point_v<T>) {
      put("float", spelled(value));
    } else if constexpr (std::is_integral_v<T>) {
      put(std::is_same_v<T, bool> ? "bool" : "int", std::to_string(value));
    } else if constexpr (kIsText<T>) {
      std::string text = "-";
      for (unsigned char byte : std::string_view(value)) {
        text += {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
      }
      put("str", text);
    } else if constexpr (kIsA<T, std::optional>) {
      value ? write(*std::forward<Value>(value)) : put("none");
    } else if constexpr (kIsA<T, std::unique_ptr>) {
      write(std::shared_ptr<typename T::element_type>(std::move(value)));
    } else if constexpr (kIsA<T, std::shared_ptr>) {
      write_object(std::const_pointer_cast<std::decay_t<typename T::element_type>>(value));
    } else if constexpr (std::is_pointer_v<T>) {
      write(shared(value));
    } else {
      write_container(std::forward<Value>(value));
    }
  }

  template <class Value>
  void write_container(Value&& value) {
    using T = std::decay_t<Value>;
    if constexpr (kIsTuple<T>) {
      put("tuple", std::to_string(std::tuple_size_v<T>));
      const auto each = [&](auto&&... items) { (write(std::forward<decltype(items)>(items)), ...); };
      std::apply(each, std::forward<Value>(value));
    } else if constexpr (kIsMap<T>) {
      put("dict", std::to_string(value.size()));
      for (const auto& item : value) write(item.first), write(item.second);
    } else {
      using Item = typename T::value_type;
      put(kIsSet<T> ? "set" : "list", std::to_string(value.size()));
      for (auto&& item : value) {
        if constexpr (std::is_reference_v<Value> && kIsObject<Item>) write(item);
        else write(Item(std::move(item)));
      }
    }
  }

  const Object* holder(const void* address) const {
    for (const Object* each : given_) {
      if (each->value.get() == address) return each;
    }
    return nullptr;
  }

  template <class T>
  std::shared_ptr<T> shared(T* pointer) const {
    if (const Object* same = holder(pointer)) return {same->value, pointer};
    if (borrows_) return {given_.empty() ? nullptr : given_[0]->value, pointer};
    return std::shared_ptr<T>(pointer);
  }

  template <class T>
  void write_object(const std::shared_ptr<T>& value) {
    if (!value) return put("none");
    const auto* held = new Object{value, typeid(T), [](void* p) { throw static_cast<T*>(p); }};
    put("object", std::to_string(reinterpret_cast<uintptr_t>(held)));
    write(labels_[typeid(T)]);
    write(reinterpret_cast<uintptr_t>(value.get()));
  }

  const std::vector<paddle::Tensor>& tensors_;
  size_t next_tensor_ = 0;
  std::istringstream words_;
  std::string kind_, text_;
  bool exact_ = false, borrows_ = false;
  int position_ = -1;
  std::deque<std::string> texts_;
  std::vector<const Object*> given_;
  std::map<std::type_index, std::string> labels_;
};

}  // namespace port

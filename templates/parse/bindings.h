#pragma clang force_cuda_host_device end

// The ways in which an extension hands its functions to Python.
#undef __GNUC__  // clang claims to be GCC 4, and sources switch code off for that
#define __GNUC__ 12
#define TORCH_EXTENSION_NAME porter_extension
#define TORCH_VERSION "2.13.0"
#define TORCH_VERSION_MAJOR 2
#define TORCH_VERSION_MINOR 13
#define TORCH_VERSION_PATCH 0

struct PyObject;
struct PyModuleDef {
  template <class... A> PyModuleDef(A...);
};
PyObject* PyModule_Create(PyModuleDef*);
#define PyModuleDef_HEAD_INIT 0
#define PyMODINIT_FUNC extern "C" PyObject*

namespace pybind11 {
struct object {
  template <class T> object& operator=(T&&);
};
struct none : object {};
struct arg {
  explicit arg(const char*);
  template <class T> arg operator=(T&&) const;
  arg noconvert(bool = true);
  arg none(bool = true);
};
struct arithmetic {};
struct module_local {};
struct kw_only {};
struct pos_only {};
struct gil_scoped_release {};
struct gil_scoped_acquire {};
template <class... T> struct call_guard {};
enum class return_value_policy { automatic, take_ownership, copy, move, reference };
struct module_ {
  template <class F, class... A> module_& def(const char*, F&&, const A&...);
  module_ def_submodule(const char*, const char* = nullptr);
  object doc();
  object attr(const char*);
};
using module = module_;
template <class... A> int init();
template <class... T> struct class_ {
  template <class... A> class_(A&&...);
  template <class... A> class_& def(A&&...);
  template <class... A> class_& def_static(A&&...);
  template <class... A> class_& def_readonly(A&&...);
  template <class... A> class_& def_readwrite(A&&...);
};
template <class T> struct enum_ {
  template <class... A> enum_(A&&...);
  enum_& value(const char*, T, const char* = nullptr);
  enum_& export_values();
};
template <class... A> struct overload_picker {
  template <class R> constexpr auto operator()(R (*f)(A...)) const { return f; }
};
template <class... A> constexpr overload_picker<A...> overload_cast{};
namespace literals {
arg operator""_a(const char*, size_t);
}
}  // namespace pybind11
namespace py = pybind11;

#define PORTER_JOIN_(a, b) a##b
#define PORTER_JOIN(a, b) PORTER_JOIN_(a, b)
#define PORTER_BLOCK(type, m, label) \
  __attribute__((annotate(label))) static void PORTER_JOIN(porter_block_, __COUNTER__)(type & m)
#define PYBIND11_MODULE(name, m, ...) PORTER_BLOCK(pybind11::module_, m, "module")
#define PORTER_LIBRARY(ns, key, m) PORTER_BLOCK(torch::Library, m, "library " #ns " " #key)
#define TORCH_LIBRARY(ns, m) PORTER_LIBRARY(ns, CatchAll, m)
#define TORCH_LIBRARY_FRAGMENT(ns, m) PORTER_LIBRARY(ns, CatchAll, m)
#define TORCH_LIBRARY_IMPL(ns, key, m) PORTER_LIBRARY(ns, key, m)
#define TORCH_FN(...) __VA_ARGS__
#define TORCH_SELECTIVE_NAME(name) name
#define TORCH_SELECTIVE_SCHEMA(schema) schema

namespace torch {
struct Library {
  template <class... A> Library& def(const char*, A&&...);
  template <class... A> Library& impl(const char*, A&&...);
  Library& set_python_module(const char*);
  Library& impl_abstract_pystub(const char*);
};
struct RegisterOperators {
  RegisterOperators();
  template <class F> RegisterOperators(const char*, F&&);
  template <class F> RegisterOperators&& op(const char*, F&&);
};
template <class F> F wrap_pybind_function(F);
namespace jit {
using torch::RegisterOperators;
}
}  // namespace torch
namespace c10 {
using torch::RegisterOperators;
}

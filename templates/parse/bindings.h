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
struct PyMethodDef {
  template <class... A> PyMethodDef(A...);
};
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
using handle = object;
struct none : object {};
struct list : object {};
struct tuple : object {};
struct dict : object {};
struct bytes : object {};
struct function : object {};
struct args : object {};
struct kwargs : object {};
struct array : object {};
template <class T, int Flags = 0> struct array_t : array {};
template <class T, class... A> void register_exception(const A&...);
struct bool_ : object { bool_(bool); };
struct int_ : object { template <class T> int_(T); };
struct float_ : object { float_(double); };
struct str : object { str(const char*); };
template <class T> object cast(T);
struct arg {
  explicit arg(const char*);
  template <class T> arg operator=(T&&) const;
  arg noconvert(bool = true);
  arg none(bool = true);
};
struct arithmetic {};
struct dynamic_attr {};
struct is_final {};
struct is_operator {};
struct module_local {};
struct kw_only {};
struct pos_only {};
struct gil_scoped_release {};
struct gil_scoped_acquire {};
template <class... T> struct call_guard {};
template <size_t Nurse, size_t Patient> struct keep_alive {};
enum class return_value_policy {
  automatic, automatic_reference, take_ownership, copy, move, reference, reference_internal
};
struct module_ {
  template <class F, class... A> module_& def(const char*, F&&, const A&...);
  module_ def_submodule(const char*, const char* = nullptr);
  object doc();
  object attr(const char*);
};
using module = module_;
template <class... A> struct constructor {};
template <class... A> constructor<A...> init();
template <class F> object init(F&&);
template <class G, class S> object pickle(G&&, S&&);
template <class T, class... Options> struct class_ {
  template <class... A> class_(const module_&, const char*, const A&...);
  template <class... A> class_& def(A&&...);
  template <class... A> class_& def_static(A&&...);
  template <class... A> class_& def_readonly(A&&...);
  template <class... A> class_& def_readwrite(A&&...);
  template <class... A> class_& def_property(A&&...);
  template <class... A> class_& def_property_readonly(A&&...);
  template <class... A> class_& def_readonly_static(A&&...);
  template <class... A> class_& def_readwrite_static(A&&...);
  template <class... A> class_& def_property_readonly_static(A&&...);
  template <class... A> class_& def_buffer(A&&...);
};
template <class T> struct enum_ {
  template <class S, class... A> enum_(const S&, const char*, const A&...);
  enum_& value(const char*, T, const char* = nullptr);
  enum_& export_values();
};
constexpr std::true_type const_{};
template <class... A> struct overload_picker {
  template <class R> constexpr auto operator()(R (*f)(A...)) const { return f; }
  template <class R, class C> constexpr auto operator()(R (C::*f)(A...)) const { return f; }
  template <class R, class C>
  constexpr auto operator()(R (C::*f)(A...) const, std::true_type) const { return f; }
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
#define STABLE_TORCH_LIBRARY(ns, m) PORTER_LIBRARY(ns, CatchAll, m)
#define STABLE_TORCH_LIBRARY_FRAGMENT(ns, m) PORTER_LIBRARY(ns, CatchAll, m)
#define STABLE_TORCH_LIBRARY_IMPL(ns, key, m) PORTER_LIBRARY(ns, key, m)
#define TORCH_FN(...) __VA_ARGS__
#define TORCH_BOX(...) __VA_ARGS__
#define TORCH_SELECTIVE_NAME(name) name
#define TORCH_SELECTIVE_SCHEMA(schema) schema

// Seen through a directive, these leave room for a rule of the same name.
namespace at {
namespace porter_keys {
enum class DispatchKey {
  CPU, CUDA, HIP, XPU, MPS, XLA, Lazy, HPU, MTIA, Meta, PrivateUse1, QuantizedCPU, QuantizedCUDA,
  SparseCPU, SparseCUDA, BackendSelect, ADInplaceOrView, Functionalize, Autocast, AutocastCPU,
  AutocastCUDA, Autograd, AutogradCPU, AutogradCUDA, CatchAll, CompositeImplicitAutograd,
  CompositeExplicitAutograd, CompositeExplicitAutogradNonFunctional
};
constexpr DispatchKey kHIP{}, kXPU{}, kMPS{}, kXLA{}, kMeta{}, kPrivateUse1{}, kAutograd{};
enum class Tag {
  core, cudagraph_unsafe, data_dependent_output, dynamic_output_shape, flexible_layout,
  inplace_view, maybe_aliasing_or_mutating, needs_contiguous_strides, needs_exact_strides,
  needs_fixed_stride_order, nondeterministic_bitwise, nondeterministic_seeded, pointwise,
  pt2_compliant_tag, view_copy
};
enum class AliasAnalysisKind { CONSERVATIVE, FROM_SCHEMA, PURE_FUNCTION };
}  // namespace porter_keys
using namespace porter_keys;

template <class F> struct TypedOperatorHandle;
template <class R, class... A> struct TypedOperatorHandle<R(A...)> {
  R call(A...) const;
};
struct OperatorHandle {
  template <class F> TypedOperatorHandle<F> typed() const;
};
struct Dispatcher {
  static Dispatcher& singleton();
  OperatorHandle findSchemaOrThrow(const char* name, const char* overload);
};
}  // namespace at

namespace torch {
struct CppFunction {
  static CppFunction makeFallthrough();
  template <class F> static CppFunction makeFromUnboxedFunction(F);
};
template <class Key, class F> F dispatch(Key, F);
const char* schema(const char*, AliasAnalysisKind = {});
template <class... A> pybind11::constructor<A...> init();
template <class F> pybind11::object init(F&&);
struct arg {
  explicit arg(const char*);
  template <class T> arg operator=(T&&) const;
};
template <class T> struct class_ {
  class_(const char* space, const char* name, const char* doc = "");
  template <class... A> class_& def(A&&...);
  template <class... A> class_& def_static(A&&...);
  template <class... A> class_& def_readonly(A&&...);
  template <class... A> class_& def_readwrite(A&&...);
  template <class... A> class_& def_property(A&&...);
  template <class G, class S> class_& def_pickle(G&&, S&&);
};
struct Library {
  template <class T> torch::class_<T> class_(const char*);
  template <class... A> Library& def(const char*, A&&...);
  Library& def(const char*, std::initializer_list<Tag>);
  template <class F> Library& def(const char*, F&&, std::initializer_list<Tag>);
  template <class... A> Library& impl(const char*, A&&...);
  Library& set_python_module(const char*, const char* = "");
  Library& impl_abstract_pystub(const char*, const char* = "");
};
struct RegisterOperators {
  struct Options {
    template <class F, F* function> Options&& catchAllKernel();
    template <class F> Options&& catchAllKernel(F&&);
    Options&& aliasAnalysis(AliasAnalysisKind);
  };
  static Options options();
  RegisterOperators();
  template <class F> RegisterOperators(const char*, F&&);
  template <class F> RegisterOperators&& op(const char*, F&&);
};
template <class F> F wrap_pybind_function(F);
namespace jit {
using torch::class_;
using torch::init;
using torch::RegisterOperators;
}
}  // namespace torch
namespace c10 {
using torch::RegisterOperators;
}
namespace at::autograd {
torch::CppFunction autogradNotImplementedFallback();
}

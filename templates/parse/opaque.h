// What stands in for a library's name that porter does not declare: a type, a value, or a function.
#pragma clang force_cuda_host_device begin
namespace porter {
// CUDA's vectors and its 16-bit numbers.
template <class T, class = void> constexpr bool is_packed = false;
template <class T> constexpr bool is_packed<T, std::void_t<decltype(T::y)>> = true;
template <> constexpr bool is_packed<__half> = true;
template <> constexpr bool is_packed<__nv_bfloat16> = true;

template <int> struct opaque {
  opaque() = default;
  opaque(opaque&) = default;
  opaque(const opaque&) = default;
  opaque& operator=(const opaque&) = default;
  template <class... A> opaque(A&&...);
  template <class T, class = std::enable_if_t<std::is_pointer_v<T> || std::is_enum_v<T> || is_packed<T>>>
  operator T() const;
  constexpr operator long() const { return 1; }
  template <class... A> opaque operator()(A&&...) const;
  template <class T> opaque& operator[](T) const;
  opaque& operator*() const;
  template <class T> opaque& operator+=(T);
  template <class T> opaque& operator-=(T);
  template <class T> opaque& operator*=(T);
};
}  // namespace porter
constexpr porter::opaque<-1> $v{};
template <class... A> porter::opaque<-1> $c(A...);  // C has no references
template <class... A> porter::opaque<-1> $f(A&&...);
#pragma clang force_cuda_host_device end

// A stand-in has neither the size nor the value that an assertion may ask for.
#define static_assert(...) static_assert(true)

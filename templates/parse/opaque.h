// What stands in for a library's name that porter does not declare: a type, a value, or a function.
#pragma clang force_cuda_host_device begin
namespace porter {
template <class T, class = void> constexpr bool is_vector = false;
template <class T> constexpr bool is_vector<T, std::void_t<decltype(T::y)>> = true;

template <int> struct opaque {
  constexpr opaque() {}
  template <class... A> opaque(A&&...);
  template <class T, class = std::enable_if_t<std::is_pointer_v<T> || std::is_enum_v<T> || is_vector<T>>>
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
constexpr porter::opaque<-1> $v;
template <class... A> porter::opaque<-1> $c(A...);  // C has no references
template <class... A> porter::opaque<-1> $f(A&&...);
#pragma clang force_cuda_host_device end

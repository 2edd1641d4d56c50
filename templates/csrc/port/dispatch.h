// Dispatch on a dtype. Unlike Paddle's macros these name the type scalar_t, and return the
// lambda's result.
#pragma once

#include "paddle/extension.h"
#include "port/complex.h"
#include "port/half.h"

namespace port {

template <paddle::DataType>
struct TypeOf;
template <> struct TypeOf<paddle::DataType::BOOL> { using type = bool; };
template <> struct TypeOf<paddle::DataType::UINT8> { using type = uint8_t; };
template <> struct TypeOf<paddle::DataType::INT8> { using type = int8_t; };
template <> struct TypeOf<paddle::DataType::INT16> { using type = int16_t; };
template <> struct TypeOf<paddle::DataType::INT32> { using type = int32_t; };
template <> struct TypeOf<paddle::DataType::INT64> { using type = int64_t; };
template <> struct TypeOf<paddle::DataType::FLOAT16> { using type = Half; };
template <> struct TypeOf<paddle::DataType::BFLOAT16> { using type = BFloat16; };
template <> struct TypeOf<paddle::DataType::FLOAT32> { using type = float; };
template <> struct TypeOf<paddle::DataType::FLOAT64> { using type = double; };

// with: TypeOf COMPLEX64|COMPLEX128|PORT_CASE_COMPLEX_TYPES|PORT_COMPLEX_TYPES
template <> struct TypeOf<paddle::DataType::COMPLEX64> { using type = Complex<float>; };
template <> struct TypeOf<paddle::DataType::COMPLEX128> { using type = Complex<double>; };

// with: TypeOf UINT16|UINT32|UINT64
template <> struct TypeOf<paddle::DataType::UINT16> { using type = uint16_t; };
template <> struct TypeOf<paddle::DataType::UINT32> { using type = uint32_t; };
template <> struct TypeOf<paddle::DataType::UINT64> { using type = uint64_t; };

constexpr paddle::DataType kFloat8E4M3 = Float8E4M3::dtype<paddle::DataType>();

constexpr paddle::DataType kFloat8E5M2 = Float8E5M2::dtype<paddle::DataType>();

// with: TypeOf kFloat8E4M3|kFloat8E5M2
template <> struct TypeOf<kFloat8E4M3> { using type = Float8E4M3; };
template <> struct TypeOf<kFloat8E5M2> { using type = Float8E5M2; };

template <paddle::DataType Dtype>
using type_of = typename TypeOf<Dtype>::type;

// Calls `body` with the TypeOf that fits `dtype`.
template <paddle::DataType First, paddle::DataType... Rest, class Name, class Body>
auto dispatch(paddle::DataType dtype, const Name& name, Body body) {
  if constexpr (sizeof...(Rest) > 0) {
    if (dtype != First) return port::dispatch<Rest...>(dtype, name, body);
  }
  PD_CHECK(dtype == First, name, " is not implemented for ", dtype);
  return body(TypeOf<First>());
}

}  // namespace port

#define PORT_CASE_AS(ALIAS, DTYPE, ...)                                 \
  case DTYPE: {                                                         \
    using ALIAS [[maybe_unused]] = typename port::TypeOf<DTYPE>::type;  \
    return __VA_ARGS__();                                               \
  }

#define PORT_CASE(DTYPE, ...) PORT_CASE_AS(scalar_t, DTYPE, __VA_ARGS__)

#define PORT_SWITCH(TYPE, NAME, ...)                                  \
  [&] {                                                               \
    const paddle::DataType port_dtype = TYPE;                         \
    switch (port_dtype) {                                             \
      __VA_ARGS__                                                     \
      default:                                                        \
        PD_THROW(NAME, " is not implemented for ", port_dtype);       \
    }                                                                 \
  }()

#define PORT_CASE_FLOATING_TYPES(...)               \
  PORT_CASE(paddle::DataType::FLOAT32, __VA_ARGS__) \
  PORT_CASE(paddle::DataType::FLOAT64, __VA_ARGS__)

#define PORT_CASE_INTEGRAL_TYPES(...)             \
  PORT_CASE(paddle::DataType::UINT8, __VA_ARGS__) \
  PORT_CASE(paddle::DataType::INT8, __VA_ARGS__)  \
  PORT_CASE(paddle::DataType::INT16, __VA_ARGS__) \
  PORT_CASE(paddle::DataType::INT32, __VA_ARGS__) \
  PORT_CASE(paddle::DataType::INT64, __VA_ARGS__)

#define PORT_CASE_ALL_TYPES(...) \
  PORT_CASE_INTEGRAL_TYPES(__VA_ARGS__) PORT_CASE_FLOATING_TYPES(__VA_ARGS__)

#define PORT_DISPATCH_FLOATING_TYPES_AND_HALF(TYPE, NAME, ...) \
  PORT_DISPATCH_FLOATING_TYPES_AND(paddle::DataType::FLOAT16, TYPE, NAME, __VA_ARGS__)

#define PORT_DISPATCH_REDUCED_FLOATING_TYPES(TYPE, NAME, ...)               \
  PORT_SWITCH(TYPE, NAME, PORT_CASE(paddle::DataType::FLOAT16, __VA_ARGS__) \
              PORT_CASE(paddle::DataType::BFLOAT16, __VA_ARGS__))

#define PORT_DISPATCH_INDEX_TYPES(TYPE, NAME, ...)                                    \
  PORT_SWITCH(TYPE, NAME, PORT_CASE_AS(index_t, paddle::DataType::INT32, __VA_ARGS__) \
              PORT_CASE_AS(index_t, paddle::DataType::INT64, __VA_ARGS__))

#define PORT_DISPATCH_FLOATING_TYPES(TYPE, NAME, ...) \
  PORT_SWITCH(TYPE, NAME, PORT_CASE_FLOATING_TYPES(__VA_ARGS__))

#define PORT_DISPATCH_FLOATING_TYPES_AND(A, TYPE, NAME, ...)    \
  PORT_SWITCH(TYPE, NAME, PORT_CASE_FLOATING_TYPES(__VA_ARGS__) \
              PORT_CASE(A, __VA_ARGS__))

#define PORT_DISPATCH_FLOATING_TYPES_AND2(A, B, TYPE, NAME, ...) \
  PORT_SWITCH(TYPE, NAME, PORT_CASE_FLOATING_TYPES(__VA_ARGS__)  \
              PORT_CASE(A, __VA_ARGS__) PORT_CASE(B, __VA_ARGS__))

#define PORT_DISPATCH_FLOATING_TYPES_AND3(A, B, C, TYPE, NAME, ...) \
  PORT_SWITCH(TYPE, NAME, PORT_CASE_FLOATING_TYPES(__VA_ARGS__)     \
              PORT_CASE(A, __VA_ARGS__) PORT_CASE(B, __VA_ARGS__) PORT_CASE(C, __VA_ARGS__))

#define PORT_DISPATCH_INTEGRAL_TYPES(TYPE, NAME, ...) \
  PORT_SWITCH(TYPE, NAME, PORT_CASE_INTEGRAL_TYPES(__VA_ARGS__))

#define PORT_DISPATCH_INTEGRAL_TYPES_AND(A, TYPE, NAME, ...)    \
  PORT_SWITCH(TYPE, NAME, PORT_CASE_INTEGRAL_TYPES(__VA_ARGS__) \
              PORT_CASE(A, __VA_ARGS__))

#define PORT_DISPATCH_ALL_TYPES(TYPE, NAME, ...) \
  PORT_SWITCH(TYPE, NAME, PORT_CASE_ALL_TYPES(__VA_ARGS__))

#define PORT_DISPATCH_ALL_TYPES_AND(A, TYPE, NAME, ...)    \
  PORT_SWITCH(TYPE, NAME, PORT_CASE_ALL_TYPES(__VA_ARGS__) \
              PORT_CASE(A, __VA_ARGS__))

#define PORT_DISPATCH_ALL_TYPES_AND2(A, B, TYPE, NAME, ...) \
  PORT_SWITCH(TYPE, NAME, PORT_CASE_ALL_TYPES(__VA_ARGS__)  \
              PORT_CASE(A, __VA_ARGS__) PORT_CASE(B, __VA_ARGS__))

#define PORT_DISPATCH_ALL_TYPES_AND3(A, B, C, TYPE, NAME, ...) \
  PORT_SWITCH(TYPE, NAME, PORT_CASE_ALL_TYPES(__VA_ARGS__)     \
              PORT_CASE(A, __VA_ARGS__) PORT_CASE(B, __VA_ARGS__) PORT_CASE(C, __VA_ARGS__))

#define PORT_CASE_COMPLEX_TYPES(...)                  \
  PORT_CASE(paddle::DataType::COMPLEX64, __VA_ARGS__) \
  PORT_CASE(paddle::DataType::COMPLEX128, __VA_ARGS__)

#define PORT_CASE_FLOATING_AND_COMPLEX_TYPES(...) \
  PORT_CASE_FLOATING_TYPES(__VA_ARGS__) PORT_CASE_COMPLEX_TYPES(__VA_ARGS__)

#define PORT_CASE_ALL_TYPES_AND_COMPLEX(...) \
  PORT_CASE_ALL_TYPES(__VA_ARGS__) PORT_CASE_COMPLEX_TYPES(__VA_ARGS__)

#define PORT_CASE_REDUCED_FLOATING_TYPES(...)       \
  PORT_CASE(paddle::DataType::FLOAT16, __VA_ARGS__) \
  PORT_CASE(paddle::DataType::BFLOAT16, __VA_ARGS__)

// The cases of a group such as PORT_CASE_ALL_TYPES, and some more.
#define PORT_CASES_AND(GROUP, A, ...) \
  GROUP(__VA_ARGS__) PORT_CASE(A, __VA_ARGS__)

#define PORT_CASES_AND2(GROUP, A, B, ...) \
  PORT_CASES_AND(GROUP, A, __VA_ARGS__) PORT_CASE(B, __VA_ARGS__)

#define PORT_CASES_AND3(GROUP, A, B, C, ...) \
  PORT_CASES_AND2(GROUP, A, B, __VA_ARGS__) PORT_CASE(C, __VA_ARGS__)

#define PORT_CASES_AND4(GROUP, A, B, C, D, ...) \
  PORT_CASES_AND3(GROUP, A, B, C, __VA_ARGS__) PORT_CASE(D, __VA_ARGS__)

#define PORT_DISPATCH_COMPLEX_TYPES(TYPE, NAME, ...) \
  PORT_SWITCH(TYPE, NAME, PORT_CASE_COMPLEX_TYPES(__VA_ARGS__))

#define PORT_DISPATCH_FLOATING_AND_COMPLEX_TYPES(TYPE, NAME, ...) \
  PORT_SWITCH(TYPE, NAME, PORT_CASE_FLOATING_AND_COMPLEX_TYPES(__VA_ARGS__))

#define PORT_DISPATCH_ALL_TYPES_AND_COMPLEX(TYPE, NAME, ...) \
  PORT_SWITCH(TYPE, NAME, PORT_CASE_ALL_TYPES_AND_COMPLEX(__VA_ARGS__))

#define PORT_DISPATCH_AND(GROUP, A, TYPE, NAME, ...) \
  PORT_SWITCH(TYPE, NAME, PORT_CASES_AND(GROUP, A, __VA_ARGS__))

#define PORT_DISPATCH_AND2(GROUP, A, B, TYPE, NAME, ...) \
  PORT_SWITCH(TYPE, NAME, PORT_CASES_AND2(GROUP, A, B, __VA_ARGS__))

#define PORT_DISPATCH_AND3(GROUP, A, B, C, TYPE, NAME, ...) \
  PORT_SWITCH(TYPE, NAME, PORT_CASES_AND3(GROUP, A, B, C, __VA_ARGS__))

#define PORT_DISPATCH_AND4(GROUP, A, B, C, D, TYPE, NAME, ...) \
  PORT_SWITCH(TYPE, NAME, PORT_CASES_AND4(GROUP, A, B, C, D, __VA_ARGS__))

#define PORT_DISPATCH_LISTED(TYPE, NAME, BODY, ...)                       \
  port::dispatch<__VA_ARGS__>(TYPE, NAME, [&](auto port_case) {           \
    using scalar_t [[maybe_unused]] = typename decltype(port_case)::type; \
    return BODY();                                                        \
  })

#define PORT_WRAP(...) __VA_ARGS__

#define PORT_FLOATING_TYPES paddle::DataType::FLOAT32, paddle::DataType::FLOAT64

#define PORT_COMPLEX_TYPES paddle::DataType::COMPLEX64, paddle::DataType::COMPLEX128

#define PORT_INTEGRAL_TYPES                                                 \
  paddle::DataType::UINT8, paddle::DataType::INT8, paddle::DataType::INT16, \
      paddle::DataType::INT32, paddle::DataType::INT64

#define PORT_ALL_TYPES PORT_INTEGRAL_TYPES, PORT_FLOATING_TYPES

#define PORT_ALL_TYPES_AND_COMPLEX PORT_ALL_TYPES, PORT_COMPLEX_TYPES

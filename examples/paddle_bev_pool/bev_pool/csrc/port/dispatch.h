// Dispatch on a dtype. Unlike Paddle's macros these name the type scalar_t, and return the
// lambda's result.
#pragma once

#include "paddle/extension.h"
#include "port/half.h"
#include "port/macros.h"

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

#define PORT_DISPATCH_ALL_TYPES_AND3(A, B, C, TYPE, NAME, ...) \
  PORT_SWITCH(TYPE, NAME, PORT_CASE_ALL_TYPES(__VA_ARGS__)     \
              PORT_CASE(A, __VA_ARGS__) PORT_CASE(B, __VA_ARGS__) PORT_CASE(C, __VA_ARGS__))

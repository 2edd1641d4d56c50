// Headers that older compilers and toolkits included along with others, so that code may lack them.
#pragma once

#ifdef __cplusplus
#include <cfloat>
#include <climits>
#include <cstddef>
#include <cstdint>
#endif

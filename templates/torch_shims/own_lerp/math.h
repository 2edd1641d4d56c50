// For code that defines lerp itself, as CUDA's helper_math.h does. From C++20 on, the standard
// library's <math.h> would bring std::lerp into the global namespace, where the two clash.
#ifdef __cplusplus
#include <cmath>
#pragma push_macro("lerp")
#define lerp abs
#include_next <math.h>
#pragma pop_macro("lerp")
#else
#include_next <math.h>
#endif

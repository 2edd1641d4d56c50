// cuRAND's Philox generator, for kernels. Its other generators need a GPU.
#pragma once

#include <utility>

#include "cuda.h"

enum curandStatus_t { CURAND_STATUS_SUCCESS };
using curandGenerator_t = struct curandGenerator_st*;

struct curandStateXORWOW {
  unsigned unused[12];
};
using curandState = curandStateXORWOW;
using curandState_t = curandStateXORWOW;
using curandStateXORWOW_t = curandStateXORWOW;
// Seeding has no effect that a kernel can see until it draws, and drawing needs a GPU.
inline void curand_init(uint64_t, uint64_t, uint64_t, curandStateXORWOW* state) { *state = {}; }

struct curandStatePhilox4_32_10 {
  uint64_t seed, sequence, offset;
  bool has_spare;
  float spare;  // normal numbers come in pairs
};
using curandStatePhilox4_32_10_t = curandStatePhilox4_32_10;

inline uint4 curand_Philox4x32_10(uint4 counter, uint2 key) {
  for (int round = 0; round < 10; ++round, key.x += 0x9e3779b9, key.y += 0xbb67ae85) {
    const uint64_t a = uint64_t(0xd2511f53) * counter.x, b = uint64_t(0xcd9e8d57) * counter.z;
    counter = {unsigned(b >> 32) ^ counter.y ^ key.x, unsigned(b),
               unsigned(a >> 32) ^ counter.w ^ key.y, unsigned(a)};
  }
  return counter;
}

inline void curand_init(uint64_t seed, uint64_t sequence, uint64_t offset,
                        curandStatePhilox4_32_10* state) {
  *state = {seed, sequence, offset, false, 0};
}
inline void skipahead(uint64_t count, curandStatePhilox4_32_10* state) { state->offset += count; }

inline unsigned curand(curandStatePhilox4_32_10* state) {
  const uint64_t counter[] = {state->offset / 4, state->sequence};
  const uint4 made = curand_Philox4x32_10({unsigned(counter[0]), unsigned(counter[0] >> 32),
                                           unsigned(counter[1]), unsigned(counter[1] >> 32)},
                                          {unsigned(state->seed), unsigned(state->seed >> 32)});
  const unsigned words[] = {made.x, made.y, made.z, made.w};
  return words[state->offset++ % 4];
}

inline uint4 curand4(curandStatePhilox4_32_10* state) {
  return {curand(state), curand(state), curand(state), curand(state)};
}

inline float curand_uniform(curandStatePhilox4_32_10* state) {
  return curand(state) * 0x1p-32f + 0x1p-33f;
}

inline float4 curand_uniform4(curandStatePhilox4_32_10* state) {
  return {curand_uniform(state), curand_uniform(state), curand_uniform(state),
          curand_uniform(state)};
}

inline float2 curand_normal2(curandStatePhilox4_32_10* state) {
  const float radius = sqrtf(-2 * logf(curand_uniform(state)));
  const float angle = float(2 * M_PI) * curand_uniform(state);
  return {radius * sinf(angle), radius * cosf(angle)};
}

inline float4 curand_normal4(curandStatePhilox4_32_10* state) {
  const float2 a = curand_normal2(state), b = curand_normal2(state);
  return {a.x, a.y, b.x, b.y};
}

inline float curand_normal(curandStatePhilox4_32_10* state) {
  if (std::exchange(state->has_spare, !state->has_spare)) return state->spare;
  const float2 pair = curand_normal2(state);
  state->spare = pair.y;
  return pair.x;
}

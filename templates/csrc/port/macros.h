#pragma once

#ifdef __CUDACC__
#define PORT_HOST_DEVICE __host__ __device__
#else
#define PORT_HOST_DEVICE
#endif

#ifdef __CUDACC__
#define PORT_HOST __host__
#define PORT_DEVICE __device__
#else
#define PORT_HOST
#define PORT_DEVICE
#endif

// Counts in 64 bits, so that the last step cannot overflow.
#define PORT_KERNEL_LOOP(INDEX, COUNT, TYPE)                                  \
  int64_t port_step_##INDEX = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; \
  for (TYPE INDEX = port_step_##INDEX; port_step_##INDEX < (COUNT);           \
       INDEX = port_step_##INDEX += blockDim.x * gridDim.x)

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

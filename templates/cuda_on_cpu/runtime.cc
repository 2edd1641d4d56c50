// What every library gets linked in.
#include "blas.cc"
#include "scheduler.cc"
#include "torch_stable.cc"

// Loaded in front of AddressSanitizer. Both frameworks allocate tensors with posix_memalign, and
// this gives each one a wide forbidden margin, so that a stray index does not land in a neighbour.
#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

extern "C" {

int porter_fill;  // what new tensors start out as

void __asan_poison_memory_region(const void* start, size_t size);

int posix_memalign(void** memory, size_t alignment, size_t size) {
  using Allocate = int (*)(void**, size_t, size_t);
  static const auto allocate = reinterpret_cast<Allocate>(dlsym(RTLD_NEXT, "posix_memalign"));
  constexpr size_t kMargin = 32 << 10;  // in front, the alignment makes it
  const int status = allocate(memory, alignment > kMargin ? alignment : kMargin, size + kMargin);
  if (status == 0) {
    memset(*memory, porter_fill, size);
    __asan_poison_memory_region(static_cast<char*>(*memory) + size, kMargin);
  }
  return status;
}
}

// Runs the threads of a grid on one CPU thread.
//
// A block starts as a plain loop on the caller's stack. When a thread first has to wait, the block
// turns cooperative: the threads before it have finished, and each one after it gets a stack. They
// then take turns, each running until it waits or ends. When none can run, the complete warp
// exchanges are released, or else the barrier. On request all of this runs backwards, which shows
// the results that depend on the order.
#include <sys/mman.h>

#include <exception>
#include <map>
#include <mutex>
#include <new>
#include <tuple>

#include "launch.h"
#include "warp.h"

// These exist where the process runs under AddressSanitizer.
extern "C" __attribute__((weak)) void __asan_poison_memory_region(const void*, size_t);
extern "C" __attribute__((weak)) void __asan_unpoison_memory_region(const void*, size_t);

#pragma GCC visibility push(hidden)

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

#ifdef __x86_64__
// swapcontext makes a system call on every switch, and a reduction switches millions of times.
extern "C" void cuda_on_cpu_switch(void** save, void* resume);
asm(R"(
  .pushsection .text
  .type cuda_on_cpu_switch, @function
cuda_on_cpu_switch:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");

struct Context {
  void* top;

  void prepare(char* stack, size_t size, void (*entry)()) {
    void** frame = reinterpret_cast<void**>(stack + size) - 8;  // six registers, entry, no caller
    frame[6] = reinterpret_cast<void*>(entry);
    frame[7] = nullptr;
    top = frame;
  }
  void switch_to(Context& other) { cuda_on_cpu_switch(&top, other.top); }
};
#else
#include <ucontext.h>

struct Context {
  ucontext_t saved;

  void prepare(char* stack, size_t size, void (*entry)()) {
    getcontext(&saved);
    saved.uc_stack.ss_sp = stack;
    saved.uc_stack.ss_size = size;
    makecontext(&saved, entry, 0);
  }
  void switch_to(Context& other) { swapcontext(&saved, &other.saved); }
};
#endif

namespace cuda_on_cpu {

bool cooperative, backwards;
cudaError_t last_error;
alignas(1024) unsigned char dynamic_shared[kMaxSharedBytes + 2 * kSharedMargin];

namespace {

constexpr int kMaxThreads = 1024;
constexpr unsigned kMostIdleAtomics = 1 << 24;
constexpr size_t kStackBytes = 640 << 10;  // CUDA allows a thread 512 KiB
constexpr size_t kGuardBytes = 64 << 10;

enum class State { kReady, kAtBarrier, kAtExchange, kDone };

struct Thread {
  Context context;
  char* stack;
  uint3 index;
  State state;
  unsigned lanes;  // those it waits for; after the exchange, those that took part
  uint64_t offer;
};

std::mutex launching;
thread_local bool in_kernel;
unsigned long long launches;
void (*row)(const void*);
const void* body;
Thread threads[kMaxThreads];
uint64_t exchanged[kMaxThreads];
int count, current;
int host;  // the thread on the caller's stack
int votes;  // how many threads offered something at the last barrier
uint64_t offered[kMaxThreads];
std::exception_ptr failure;
bool interrupted;  // the last launch ended in an exception

// `forced` also releases lanes that wait for one that will never come.
bool release_exchanges(bool forced) {
  bool released = false;
  for (int first = 0; first < count; first += 32) {
    Thread* warp = threads + first;
    const int width = count - first < 32 ? count - first : 32;
    unsigned alive = 0, waiting = 0;
    for (int lane = 0; lane < width; ++lane) {
      alive |= unsigned(warp[lane].state != State::kDone) << lane;
      waiting |= unsigned(warp[lane].state == State::kAtExchange) << lane;
    }
    while (waiting) {
      const unsigned mask = warp[__builtin_ctz(waiting)].lanes;
      unsigned group = 0;
      for (int lane = 0; lane < width; ++lane) group |= unsigned(warp[lane].lanes == mask) << lane;
      group &= waiting;
      waiting &= ~group;
      if (!forced && (mask & alive & ~group)) continue;
      for (int lane = 0; lane < width; ++lane) {
        if (!(group >> lane & 1)) continue;
        exchanged[first + lane] = warp[lane].offer;
        warp[lane].lanes = group;
        warp[lane].state = State::kReady;
      }
      released = true;
    }
  }
  return released;
}

bool release_barrier() {
  bool released = false;
  votes = 0;
  for (int i = 0; i < count; ++i) {
    if (threads[i].state != State::kAtBarrier) continue;
    threads[i].state = State::kReady;
    released = true;
    if (threads[i].offer) offered[votes++] = threads[i].offer;
  }
  return released;
}

// The thread that has this turn, and so also the turn that this thread has.
int in_order(int position) { return backwards ? count - 1 - position : position; }

int first_ready(int position) {
  while (position < count && threads[in_order(position)].state != State::kReady) ++position;
  return position < count ? in_order(position) : -1;
}

// The host thread again once all have ended, so that the launch goes on.
int next_thread() {
  if (const int later = first_ready(in_order(current) + 1); later >= 0) return later;
  for (;;) {
    if (const int first = first_ready(0); first >= 0) return first;
    if (release_exchanges(false) || release_exchanges(true)) continue;
    if (!release_barrier()) return host;
    // Thread 0 leaves a barrier last. Many kernels read a reduction's result from its slot and
    // then reuse the slots with no second barrier, which a GPU's timing lets them get away with.
    // Backwards it leaves first, which shows them up.
    if (backwards && threads[0].state == State::kReady) return 0;
    if (const int other = first_ready(!backwards); other >= 0) return other;
  }
}

void yield(State state) {
  const int previous = current;
  threads[previous].state = state;
  current = next_thread();
  threadIdx = threads[current].index;
  if (current != previous) threads[previous].context.switch_to(threads[current].context);
  if (failure) std::rethrow_exception(failure);
}

void run_thread() {
  try {
    row(body);
  } catch (...) {
    failure = std::current_exception();
    for (Thread& thread : threads) thread.state = State::kDone;  // so the host thread is next
  }
  yield(State::kDone);
}

char* new_stack() {
  void* memory = mmap(nullptr, kGuardBytes + kStackBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  mprotect(memory, kGuardBytes, PROT_NONE);
  return static_cast<char*>(memory) + kGuardBytes;
}

uint3 index_of(unsigned thread) {
  return {thread % blockDim.x, thread / blockDim.x % blockDim.y, thread / blockDim.x / blockDim.y};
}

void turn_cooperative() {
  host = current = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  for (int i = 0; i < count; ++i) {
    Thread& thread = threads[i];
    thread.index = index_of(i);
    thread.state = in_order(i) < in_order(host) ? State::kDone : State::kReady;
    if (in_order(i) <= in_order(host)) continue;
    if (!thread.stack) thread.stack = new_stack();
    // Stacks of one size would all compete for the same few cache lines.
    thread.context.prepare(thread.stack, kStackBytes - i % 128 * 448, run_thread);
  }
  cooperative = true;
}

void run_block() {
  cooperative = false;
  for (int position = 0; position < count; position += backwards ? 1 : blockDim.x) {
    threadIdx = index_of(in_order(position));
    row(body);
    if (cooperative) return yield(State::kDone);
  }
}

// Under the sanitizer, only the bytes that the launch asked for may be touched.
void give_shared_memory(size_t bytes) {
  if (__asan_poison_memory_region) {
    __asan_poison_memory_region(dynamic_shared, sizeof(dynamic_shared));
    __asan_unpoison_memory_region(dynamic_shared + kSharedMargin, bytes);
  }
  memset(dynamic_shared + kSharedMargin, 0, bytes);
}

// The sanitizer still guards the variables of the threads that never returned.
void forget_stacks() {
  for (const Thread& thread : threads) {
    if (thread.stack && __asan_unpoison_memory_region) {
      __asan_unpoison_memory_region(thread.stack, kStackBytes);
    }
  }
}

bool within(dim3 size, dim3 limit) {
  return size.x - 1 < limit.x && size.y - 1 < limit.y && size.z - 1 < limit.z;
}

std::mutex noting;

// A table of kernels may be filled before this file's globals are constructed.
std::map<const void*, Starter>& starters() {
  static std::map<const void*, Starter> noted;
  return noted;
}

}  // namespace

void note_starter(const void* kernel, Starter starter) {
  const std::lock_guard<std::mutex> lock(noting);
  starters()[kernel] = starter;
}

Starter starter_of(const void* kernel) {
  const std::lock_guard<std::mutex> lock(noting);
  if (const Starter starter = starters()[kernel]) return starter;
  throw std::runtime_error(
      "cudaLaunchKernel got a kernel that was cast outside its own file, which needs a GPU");
}

Offers barrier(uint64_t offer) {
  if (!cooperative) turn_cooperative();
  threads[current].offer = offer;
  yield(State::kAtBarrier);
  return {offered, votes};
}

void note_idle(const void* address) {
  static std::tuple<const void*, unsigned long long, unsigned, unsigned> last;
  static unsigned times;
  const auto linear = [](uint3 at, dim3 size) { return (at.z * size.y + at.y) * size.x + at.x; };
  const auto now = std::make_tuple(address, launches, linear(blockIdx, gridDim),
                                   linear(threadIdx, blockDim));
  times = std::exchange(last, now) == now ? times + 1 : 0;
  if (times > kMostIdleAtomics) {
    throw std::runtime_error("a thread spins until one that runs later writes, which needs a GPU");
  }
}

void step() {
  if (!in_kernel) return;
  if (!cooperative) turn_cooperative();
  yield(State::kReady);
}

Exchange exchange(unsigned mask, uint64_t value) {
  if (!cooperative) turn_cooperative();
  threads[current].lanes = mask;
  threads[current].offer = value;
  yield(State::kAtExchange);
  return {exchanged + current / 32 * 32, threads[current].lanes, current % 32};
}

void run_grid(const Configuration& configuration, void (*run_row)(const void*),
              const void* thread) {
  const auto [grid, block, shared_bytes] = configuration;
  if (!within(grid, {0x7fffffff, 65535, 65535}) || !within(block, {1024, 1024, 64}) ||
      block.x * block.y * block.z > kMaxThreads) {
    last_error = cudaErrorInvalidConfiguration;
    return;
  }
  if (shared_bytes > kMaxSharedBytes) {
    last_error = cudaErrorInvalidValue;
    return;
  }
  const std::lock_guard<std::mutex> lock(launching);
  struct InKernel {
    InKernel() { in_kernel = true; }
    ~InKernel() { in_kernel = false; }
  } scope;
  ++launches;
  gridDim = grid;
  blockDim = block;
  count = block.x * block.y * block.z;
  row = run_row;
  body = thread;
  failure = nullptr;
  if (std::exchange(interrupted, true)) forget_stacks();
  give_shared_memory(shared_bytes);
  for (unsigned z = 0; z < grid.z; ++z) {
    for (unsigned y = 0; y < grid.y; ++y) {
      for (unsigned x = 0; x < grid.x; ++x) {
        blockIdx =
            backwards ? uint3{grid.x - 1 - x, grid.y - 1 - y, grid.z - 1 - z} : uint3{x, y, z};
        run_block();
      }
    }
  }
  interrupted = false;
}

}  // namespace cuda_on_cpu

#pragma GCC visibility pop

extern "C" unsigned long long porter_kernel_launches() { return cuda_on_cpu::launches; }
extern "C" void porter_run_backwards(int backwards) { cuda_on_cpu::backwards = backwards; }

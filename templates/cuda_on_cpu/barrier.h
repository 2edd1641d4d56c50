// cuda::barrier, cuda::pipeline and cuda::memcpy_async. CCCL's own would spin for ever.
#pragma once

#include <cuda/atomic>

#include "groups.h"
#include "pipeline.h"

namespace cuda {

template <size_t kAlignment>
struct aligned_size_t {
  static constexpr size_t align = kAlignment;
  size_t value;

  explicit constexpr aligned_size_t(size_t value) : value(value) {}
  constexpr operator size_t() const { return value; }
};

template <thread_scope kScope>
class barrier {
 public:
  using arrival_token = unsigned long long;

  barrier() = default;
  explicit barrier(ptrdiff_t count) : expected_(count), pending_(count), phase_(0) {}
  friend void init(barrier* made, ptrdiff_t count) { *made = barrier(count); }

  arrival_token arrive(ptrdiff_t count = 1) {
    if (kScope != thread_scope_block) cuda_on_cpu::needs_gpu("a barrier across the grid");
    if ((pending_ -= count) > 0) return phase_;
    pending_ = expected_;
    return phase_++;
  }
  void wait(arrival_token token) const {
    while (phase_ == token) cuda_on_cpu::step();
  }
  void arrive_and_wait() { wait(arrive()); }
  void arrive_and_drop() { --expected_, arrive(); }

 private:
  ptrdiff_t expected_, pending_;
  arrival_token phase_;
};

template <thread_scope kScope, unsigned char kStages>
struct pipeline_shared_state {};

// Every thread of the group both produces and consumes.
template <thread_scope kScope>
struct pipeline {
  cooperative_groups::thread_group group;

  void producer_acquire() { meet(); }
  void producer_commit() {}
  void consumer_wait() { meet(); }
  void consumer_release() {}
  bool quit() { return group.thread_rank() == 0; }
  void meet() {
    if (kScope != thread_scope_thread) group.sync();
  }
};

inline pipeline<thread_scope_thread> make_pipeline() { return {cooperative_groups::this_thread()}; }

template <thread_scope kScope, unsigned char kStages>
pipeline<kScope> make_pipeline(const cooperative_groups::thread_group& group,
                               pipeline_shared_state<kScope, kStages>*) {
  return {group};
}

template <unsigned char kPrior>
void pipeline_consumer_wait_prior(pipeline<thread_scope_thread>&) {}

template <typename Size, typename Signal>
void memcpy_async(void* to, const void* from, Size size, Signal&) {
  memcpy(to, from, size);
}

template <typename Size, typename Signal>
void memcpy_async(const cooperative_groups::thread_group& group, void* to, const void* from,
                  Size size, Signal&) {
  cooperative_groups::memcpy_async(group, to, from, size);
}

}  // namespace cuda

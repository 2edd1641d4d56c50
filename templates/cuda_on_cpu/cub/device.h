// cub's scans, reductions and selections over a whole array.
#pragma once

#include "iterators.h"

namespace cuda_on_cpu {

// A call without storage only asks how much is needed.
template <typename Work>
cudaError_t on_device(void* storage, size_t& bytes, Work work) {
  if (!storage) return bytes = 1, cudaSuccess;
  work();
  return cudaSuccess;
}

template <typename Op, typename A, typename B>
using Accumulator = std::decay_t<std::invoke_result_t<Op&, A&, B&>>;

// An iterator that only takes items has no type of its own for them.
template <typename Out, typename In>
using Result = std::conditional_t<std::is_constructible_v<Value<Out>, Value<In>> &&
                                      std::is_convertible_v<Value<Out>, Value<In>>,
                                  Value<Out>, Value<In>>;

template <typename T>
using IfIterator = std::enable_if_t<!std::is_integral_v<T>, cudaError_t>;

// Calls `visit(first, end)` for each run of equal keys, and returns their number.
template <typename Keys, typename Same, typename Visit>
long long each_run(Keys keys, long long count, Same same, Visit visit) {
  std::vector<long long> starts;  // found first, since `visit` may overwrite the keys
  for (long long i = 0; i < count; ++i) {
    if (!i || !same(Value<Keys>(keys[i - 1]), Value<Keys>(keys[i]))) starts.push_back(i);
  }
  starts.push_back(count);
  for (size_t run = 0; run + 1 < starts.size(); ++run) visit(run, starts[run], starts[run + 1]);
  return starts.size() - 1;
}

template <typename In, typename Out, typename Op>
void scan_inclusive(In in, Out out, long long first, long long end, Op op) {
  if (first >= end) return;
  Accumulator<Op, Value<In>, Value<In>> sum = Value<In>(in[first]);
  out[first] = sum;
  for (long long i = first + 1; i < end; ++i) {
    Value<In> item = in[i];
    out[i] = sum = op(sum, item);
  }
}

template <typename In, typename Out, typename Op, typename T>
void scan_exclusive(In in, Out out, long long first, long long end, Op op, T initial) {
  Accumulator<Op, T, Value<In>> sum = initial;
  for (long long i = first; i < end; ++i) {
    Value<In> item = in[i];
    out[i] = sum;
    sum = op(sum, item);
  }
}

template <typename In, typename Op, typename T>
auto reduce(In in, long long first, long long end, Op op, T initial) {
  using Total = Accumulator<Op, T, Value<In>>;
  if (first >= end) return Total(initial);
  Total total = cuda_on_cpu::fold<Total>(in, first, end, op);
  return Total(op(initial, total));
}

template <typename In, typename Op, typename T>
cub::KeyValuePair<int, T> best(In in, long long first, long long end, Op op, T empty) {
  if (first >= end) return {1, empty};
  cub::ArgIndexInputIterator<In, int, T> pairs(in + first);
  return cuda_on_cpu::fold<cub::KeyValuePair<int, T>>(pairs, 0, end - first, op);
}

template <typename In, typename Out, typename Count, typename Keep>
void select(In in, Out out, Count selected, long long count, Keep keep) {
  long long kept = 0;
  for (long long i = 0; i < count; ++i) {
    if (keep(i)) out[kept++] = Value<In>(in[i]);
  }
  *selected = kept;
}

}  // namespace cuda_on_cpu

// Each function takes the storage, its own parameters, and then perhaps a stream.
#define CUDA_ON_CPU_TAKES(...) \
  (void* storage, size_t& bytes, __VA_ARGS__, cudaStream_t = nullptr, bool = false)
#define CUDA_ON_CPU_DOES(...) \
  { return cuda_on_cpu::on_device(storage, bytes, [&] { __VA_ARGS__; }); }

namespace cub {

struct DeviceScan {
  template <typename In, typename Out, typename Op>
  static cudaError_t InclusiveScan CUDA_ON_CPU_TAKES(In in, Out out, Op op, long long count)
  CUDA_ON_CPU_DOES(cuda_on_cpu::scan_inclusive(in, out, 0, count, op))

  template <typename In, typename Out, typename Op, typename T>
  static cudaError_t ExclusiveScan
  CUDA_ON_CPU_TAKES(In in, Out out, Op op, T initial, long long count)
  CUDA_ON_CPU_DOES(cuda_on_cpu::scan_exclusive(in, out, 0, count, op, initial))

  template <typename In, typename Out>
  static cuda_on_cpu::IfIterator<Out> InclusiveSum
  CUDA_ON_CPU_TAKES(In in, Out out, long long count) {
    return InclusiveScan(storage, bytes, in, out, Sum(), count);
  }

  template <typename In, typename Out>
  static cuda_on_cpu::IfIterator<Out> ExclusiveSum
  CUDA_ON_CPU_TAKES(In in, Out out, long long count) {
    return ExclusiveScan(storage, bytes, in, out, Sum(), cuda_on_cpu::Value<In>(), count);
  }

  template <typename Data>
  static cudaError_t InclusiveSum CUDA_ON_CPU_TAKES(Data data, long long count) {
    return InclusiveSum(storage, bytes, data, data, count);
  }

  template <typename Data>
  static cudaError_t ExclusiveSum CUDA_ON_CPU_TAKES(Data data, long long count) {
    return ExclusiveSum(storage, bytes, data, data, count);
  }

  template <typename Keys, typename In, typename Out, typename Op, typename Same = Equality>
  static cudaError_t InclusiveScanByKey
  CUDA_ON_CPU_TAKES(Keys keys, In in, Out out, Op op, long long count, Same same = {})
  CUDA_ON_CPU_DOES(cuda_on_cpu::each_run(keys, count, same, [&](auto, auto first, auto end) {
    cuda_on_cpu::scan_inclusive(in, out, first, end, op);
  }))

  template <typename Keys, typename In, typename Out, typename Op, typename T,
            typename Same = Equality>
  static cudaError_t ExclusiveScanByKey
  CUDA_ON_CPU_TAKES(Keys keys, In in, Out out, Op op, T initial, long long count, Same same = {})
  CUDA_ON_CPU_DOES(cuda_on_cpu::each_run(keys, count, same, [&](auto, auto first, auto end) {
    cuda_on_cpu::scan_exclusive(in, out, first, end, op, initial);
  }))

  template <typename Keys, typename In, typename Out, typename Same = Equality>
  static cudaError_t InclusiveSumByKey
  CUDA_ON_CPU_TAKES(Keys keys, In in, Out out, long long count, Same same = {}) {
    return InclusiveScanByKey(storage, bytes, keys, in, out, Sum(), count, same);
  }

  template <typename Keys, typename In, typename Out, typename Same = Equality>
  static cudaError_t ExclusiveSumByKey
  CUDA_ON_CPU_TAKES(Keys keys, In in, Out out, long long count, Same same = {}) {
    const auto zero = cuda_on_cpu::Value<In>();
    return ExclusiveScanByKey(storage, bytes, keys, in, out, Sum(), zero, count, same);
  }
};

struct DeviceSegmentedReduce {
  template <typename In, typename Out, typename Starts, typename Ends, typename Op, typename T>
  static cudaError_t Reduce
  CUDA_ON_CPU_TAKES(In in, Out out, long long segments, Starts starts, Ends ends, Op op, T initial)
  CUDA_ON_CPU_DOES(for (long long i = 0; i < segments; ++i) {
    out[i] = cuda_on_cpu::reduce(in, starts[i], ends[i], op, initial);
  })

#define CUDA_ON_CPU_REDUCTION(name, function, initial)                                         \
  template <typename In, typename Out, typename Starts, typename Ends>                         \
  static cudaError_t name CUDA_ON_CPU_TAKES(In in, Out out, long long segments, Starts starts, \
                                            Ends ends)                                         \
  CUDA_ON_CPU_DOES(for (long long i = 0; i < segments; ++i) {                                  \
    out[i] = cuda_on_cpu::function(in, starts[i], ends[i], cub::name(), initial);              \
  })
  CUDA_ON_CPU_REDUCTION(Sum, reduce, (cuda_on_cpu::Result<Out, In>()))
  CUDA_ON_CPU_REDUCTION(Min, reduce, Traits<cuda_on_cpu::Value<In>>::Max())
  CUDA_ON_CPU_REDUCTION(Max, reduce, Traits<cuda_on_cpu::Value<In>>::Lowest())
  CUDA_ON_CPU_REDUCTION(ArgMin, best, Traits<cuda_on_cpu::Value<In>>::Max())
  CUDA_ON_CPU_REDUCTION(ArgMax, best, Traits<cuda_on_cpu::Value<In>>::Lowest())
#undef CUDA_ON_CPU_REDUCTION
};

struct DeviceReduce {
  template <typename In, typename Out, typename Op, typename T>
  static cudaError_t Reduce CUDA_ON_CPU_TAKES(In in, Out out, long long count, Op op, T initial)
  CUDA_ON_CPU_DOES(*out = cuda_on_cpu::reduce(in, 0, count, op, initial))

#define CUDA_ON_CPU_REDUCTION(name)                                                     \
  template <typename In, typename Out>                                                  \
  static cudaError_t name CUDA_ON_CPU_TAKES(In in, Out out, long long count) {          \
    const long long bounds[] = {0, count};                                              \
    return DeviceSegmentedReduce::name(storage, bytes, in, out, 1, bounds, bounds + 1); \
  }
  CUDA_ON_CPU_REDUCTION(Sum)
  CUDA_ON_CPU_REDUCTION(Min)
  CUDA_ON_CPU_REDUCTION(Max)
  CUDA_ON_CPU_REDUCTION(ArgMin)
  CUDA_ON_CPU_REDUCTION(ArgMax)
#undef CUDA_ON_CPU_REDUCTION

  template <typename Keys, typename Unique, typename In, typename Out, typename Count, typename Op>
  static cudaError_t ReduceByKey
  CUDA_ON_CPU_TAKES(Keys keys, Unique unique, In in, Out out, Count runs, Op op, long long count)
  CUDA_ON_CPU_DOES(
    using Total = cuda_on_cpu::Accumulator<Op, cuda_on_cpu::Value<In>, cuda_on_cpu::Value<In>>;
    *runs = cuda_on_cpu::each_run(keys, count, Equality(), [&](auto run, auto first, auto end) {
      unique[run] = keys[first];
      out[run] = cuda_on_cpu::fold<Total>(in, first, end, op);
    }))
};

struct DeviceRunLengthEncode {
  template <typename In, typename Unique, typename Lengths, typename Count>
  static cudaError_t Encode
  CUDA_ON_CPU_TAKES(In in, Unique unique, Lengths lengths, Count runs, long long count)
  CUDA_ON_CPU_DOES(
    *runs = cuda_on_cpu::each_run(in, count, Equality(), [&](auto run, auto first, auto end) {
      unique[run] = in[first];
      lengths[run] = end - first;
    }))

  template <typename In, typename Starts, typename Lengths, typename Count>
  static cudaError_t NonTrivialRuns
  CUDA_ON_CPU_TAKES(In in, Starts starts, Lengths lengths, Count runs, long long count)
  CUDA_ON_CPU_DOES(
    long long found = 0;
    cuda_on_cpu::each_run(in, count, Equality(), [&](auto, auto first, auto end) {
      if (end - first > 1) starts[found] = first, lengths[found++] = end - first;
    });
    *runs = found)
};

struct DeviceSelect {
  template <typename In, typename Flags, typename Out, typename Count>
  static cuda_on_cpu::IfIterator<Count> Flagged
  CUDA_ON_CPU_TAKES(In in, Flags flags, Out out, Count selected, long long count)
  CUDA_ON_CPU_DOES(
    cuda_on_cpu::select(in, out, selected, count, [&](auto i) { return bool(flags[i]); }))

  template <typename In, typename Out, typename Count, typename Keep>
  static cudaError_t If
  CUDA_ON_CPU_TAKES(In in, Out out, Count selected, long long count, Keep keep)
  CUDA_ON_CPU_DOES(
    cuda_on_cpu::select(in, out, selected, count, [&](auto i) { return keep(in[i]); }))

  template <typename In, typename Out, typename Count>
  static cudaError_t Unique CUDA_ON_CPU_TAKES(In in, Out out, Count selected, long long count) {
    const DiscardOutputIterator<> lengths;
    return DeviceRunLengthEncode::Encode(storage, bytes, in, out, lengths, selected, count);
  }

  template <typename Keys, typename In, typename Unique, typename Out, typename Count>
  static cudaError_t UniqueByKey
  CUDA_ON_CPU_TAKES(Keys keys, In in, Unique unique, Out out, Count selected, long long count) {
    const auto first = [](auto a, auto) { return a; };
    return DeviceReduce::ReduceByKey(storage, bytes, keys, unique, in, out, selected, first, count);
  }
};

// What is not selected follows in reverse order.
struct DevicePartition {
  template <typename In, typename Flags, typename Out, typename Count>
  static cudaError_t Flagged
  CUDA_ON_CPU_TAKES(In in, Flags flags, Out out, Count selected, long long count)
  CUDA_ON_CPU_DOES(
    long long kept = 0, last = count;
    for (long long i = 0; i < count; ++i) out[flags[i] ? kept++ : --last] = in[i];
    *selected = kept)

  template <typename In, typename Out, typename Count, typename Keep>
  static cudaError_t If
  CUDA_ON_CPU_TAKES(In in, Out out, Count selected, long long count, Keep keep) {
    const TransformInputIterator<bool, Keep, In> flags(in, keep);
    return Flagged(storage, bytes, in, flags, out, selected, count);
  }
};

struct DeviceHistogram {
  template <typename In, typename Counter, typename Level>
  static cudaError_t HistogramEven
  CUDA_ON_CPU_TAKES(In in, Counter* bins, int levels, Level low, Level high, long long count)
  CUDA_ON_CPU_DOES(
    using T = std::common_type_t<Level, cuda_on_cpu::Value<In>>;
    std::fill_n(bins, levels - 1, 0);
    for (long long i = 0; i < count; ++i) {
      const T sample = in[i];
      if (!(sample >= low && sample < high)) continue;
      ++bins[int(double(sample - low) * (levels - 1) / (high - low))];
    })
};

}  // namespace cub

#undef CUDA_ON_CPU_TAKES
#undef CUDA_ON_CPU_DOES

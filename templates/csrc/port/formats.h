// Tensors with strides of the caller's choice, and options that come as separate arguments.
#pragma once

#include "port/copy.h"

namespace port {

// The rank of the tensors that a channels-last format is for; 0 for another format.
inline int64_t format_rank(MemoryFormat format) {
  return format == MemoryFormat::ChannelsLast ? 4 : format == MemoryFormat::ChannelsLast3d ? 5 : 0;
}

inline bool is_in_format(const paddle::Tensor& t, MemoryFormat format) {
  const int64_t rank = port::format_rank(format);
  if (rank == 0) return port::is_contiguous(t);
  return port::dim(t) == rank && port::is_contiguous(port::movedim(t, 1, -1));
}

// `t` itself if it has that format, else a copy that has.
inline paddle::Tensor in_format(const paddle::Tensor& t, MemoryFormat format) {
  if (format == MemoryFormat::Preserve || port::is_in_format(t, format)) return t;
  if (format == MemoryFormat::Contiguous) return port::contiguous(t);
  PD_CHECK(port::dim(t) == port::format_rank(format), "a tensor of shape ", t.shape(),
           " cannot have this channels-last format");
  return port::movedim(port::contiguous(port::movedim(t, 1, -1)), -1, 1);
}

inline Options with_format(const Options& options, MemoryFormat format) {
  PD_CHECK(!port::format_rank(format), "options cannot hold a channels-last format");
  return options;
}

inline Options given_options(std::optional<paddle::DataType> dtype = {},
                             std::optional<phi::DataLayout> layout = {},
                             std::optional<Device> device = {}, std::optional<bool> /*pin*/ = {}) {
  PD_CHECK(layout != phi::DataLayout::SPARSE_COO, "a port makes no sparse tensors");
  const Options typed = dtype ? Options(*dtype) : Options();
  return device ? typed.device(*device) : typed;
}

inline phi::DataLayout layout(const paddle::Tensor& t) {
  return t.is_sparse_coo_tensor() ? phi::DataLayout::SPARSE_COO : phi::DataLayout::NCHW;
}

// How many elements lie from the first to the last.
inline int64_t extent(const Ints& sizes, const Ints& strides) {
  PD_CHECK(sizes.size() == strides.size(), "each size needs one stride");
  int64_t count = 1;
  for (size_t i = 0; i < sizes.size(); ++i) {
    PD_CHECK(sizes[i] >= 0 && strides[i] >= 0, "sizes and strides must not be negative");
    count += (sizes[i] - 1) * strides[i];
  }
  return port::product(sizes) ? count : 0;
}

inline paddle::Tensor empty_strided(const Ints& size, const Ints& stride,
                                    const Options& options = {}) {
  return port::restride(port::empty(port::extent(size, stride), options), size, stride);
}

inline paddle::Tensor from_strided_blob(void* data, const Ints& size, const Ints& stride,
                                        const Options& options = {}) {
  return port::restride(port::from_blob(data, port::extent(size, stride), options), size, stride);
}

// The offset counts from the start of the memory, as in torch.
inline paddle::Tensor as_strided(const paddle::Tensor& t, const Ints& size, const Ints& stride,
                                 std::optional<int64_t> offset = {}) {
  const int64_t own = port::storage_offset(t), first = offset.value_or(own);
  const int64_t count = port::extent(size, stride), held = port::storage(t).capacity();
  PD_CHECK(first >= 0 && (!count || (first + count) * port::element_size(t) <= held),
           "the view reaches beyond the tensor's memory");
  return port::restride(port::alias(t), size, stride, first - own);
}

}  // namespace port

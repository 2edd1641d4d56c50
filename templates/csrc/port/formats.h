// Channels-last formats, and options that come as separate arguments.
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

}  // namespace port

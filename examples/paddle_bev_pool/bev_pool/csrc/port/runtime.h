// What torch's CUDA runtime offers beside streams: devices, scratch memory and random seeds.
#pragma once

#include <mutex>

#include "port/core.h"

namespace port {

inline std::optional<Device> device_of(const std::optional<paddle::Tensor>& t) {
  return t && t->defined() ? std::optional<Device>(t->place()) : std::nullopt;
}

}  // namespace port

// Functions that move, count or look up elements, built from the other helpers.
#pragma once

#include "port/reduce.h"

namespace port {

inline paddle::Tensor constant_pad_nd(const paddle::Tensor& t, const Ints& pad, Scalar value = 0) {
  auto sizes = t.shape();
  PD_CHECK(pad.size() % 2 == 0 && pad.size() <= 2 * sizes.size(),
           "the padding does not fit the rank");
  for (size_t i = 0; i < pad.size(); ++i) sizes[sizes.size() - 1 - i / 2] += pad[i];
  const auto result = port::new_full(t, sizes, value);
  auto from = t, to = result;
  for (size_t i = 0; i < pad.size(); ++i) {
    const int64_t dim = sizes.size() - 1 - i / 2, width = std::abs(pad[i]);
    auto& cut = pad[i] < 0 ? from : to;
    cut = port::narrow(cut, dim, i % 2 ? 0 : width, port::size(cut, dim) - width);
  }
  port::copy_(to, from);
  return result;
}

inline paddle::Tensor roll(const paddle::Tensor& t, const Ints& shifts, const Ints& dims = {}) {
  if (dims.empty()) return port::view(port::roll(port::flatten(t), shifts, 0), t.shape());
  PD_CHECK(shifts.size() == dims.size(), "roll needs one shift for each dimension");
  auto result = t;
  for (size_t i = 0; i < dims.size(); ++i) {
    const int64_t cut = -shifts[i] % std::max<int64_t>(port::size(t, dims[i]), 1);
    result = port::cat({port::slice(result, dims[i], cut), port::slice(result, dims[i], 0, cut)},
                       dims[i]);
  }
  return result;
}

// For each element of t's last two dimensions, the diagonal that it lies on.
inline paddle::Tensor diagonal_numbers(const paddle::Tensor& t) {
  const auto rows = port::unsqueeze(port::arange(port::size(t, -2), t.place()), 1);
  return port::sub(port::arange(port::size(t, -1), t.place()), rows);
}

inline paddle::Tensor tril(const paddle::Tensor& t, int64_t diagonal = 0) {
  return port::masked_fill(t, port::gt(port::diagonal_numbers(t), diagonal), 0);
}

inline paddle::Tensor triu(const paddle::Tensor& t, int64_t diagonal = 0) {
  return port::masked_fill(t, port::lt(port::diagonal_numbers(t), diagonal), 0);
}

inline paddle::Tensor diff(const paddle::Tensor& t, int64_t n = 1, int64_t dim = -1) {
  if (n <= 0) return port::clone(t);
  const auto later = port::slice(t, dim, 1), earlier = port::slice(t, dim, 0, -1);
  const auto steps =
      t.dtype() == paddle::DataType::BOOL ? port::ne(later, earlier) : port::sub(later, earlier);
  return n == 1 ? steps : port::diff(steps, n - 1, dim);
}

inline paddle::Tensor cross(const paddle::Tensor& a, const paddle::Tensor& b, int64_t dim) {
  PD_CHECK(port::size(a, dim) == 3 && port::size(b, dim) == 3, "cross needs a dimension of size 3");
  return port::sub(port::mul(port::roll(a, -1, dim), port::roll(b, 1, dim)),
                   port::mul(port::roll(a, 1, dim), port::roll(b, -1, dim)));
}

inline paddle::Tensor index_fill_(const paddle::Tensor& t, int64_t dim, const paddle::Tensor& index,
                                  Scalar value) {
  port::index_put_(port::transpose(port::at_least_1d(t), 0, dim), {index}, value);
  return t;
}

inline paddle::Tensor index_copy_(const paddle::Tensor& t, int64_t dim, const paddle::Tensor& index,
                                  const paddle::Tensor& source) {
  port::index_put_(port::transpose(port::at_least_1d(t), 0, dim), {index},
                   port::transpose(source, 0, dim));
  return t;
}

inline paddle::Tensor count_nonzero(const paddle::Tensor& t) { return port::sum(port::ne(t, 0)); }

inline paddle::Tensor bincount(const paddle::Tensor& t,
                               const std::optional<paddle::Tensor>& weights = {},
                               int64_t minlength = 0) {
  PD_CHECK(!t.numel() || port::item<int64_t>(port::min(t)) >= 0,
           "bincount takes no negative numbers");
  const int64_t count = std::max(minlength, t.numel() ? port::item<int64_t>(port::max(t)) + 1 : 0);
  auto amounts = port::new_ones(t, t.shape(), paddle::DataType::INT64);
  if (weights && weights->defined()) {
    const bool single = weights->dtype() == paddle::DataType::FLOAT32;
    amounts = single ? *weights : port::convert(*weights, paddle::DataType::FLOAT64);
  }
  return port::index_add_(port::new_zeros(amounts, count), 0, t, amounts);
}

inline paddle::Tensor searchsorted(const paddle::Tensor& sorted_sequence,
                                   const paddle::Tensor& values, bool out_int32 = false,
                                   bool right = false) {
  const auto result = out_int32 ? paddle::DataType::INT32 : paddle::DataType::INT64;
  if (!sorted_sequence.numel() || !values.numel())
    return port::new_zeros(values, values.shape(), result);
  const auto dtype = port::result_type(sorted_sequence, values);
  const auto prepared = [&](const paddle::Tensor& t) {
    const auto same = port::widen(port::convert(t, dtype));
    if (!port::is_floating_point(dtype)) return same;
    // Paddle puts either infinity after every element.
    return port::clamp(port::convert(same, paddle::DataType::FLOAT64), -DBL_MAX, DBL_MAX);
  };
  return paddle::experimental::searchsorted(prepared(sorted_sequence), prepared(values), out_int32,
                                            right);
}

inline paddle::Tensor repeat_interleave(const paddle::Tensor& t, int64_t repeats, int64_t dim) {
  dim = port::wrap_dim(dim, t.dims().size());
  Ints sizes = t.shape();
  sizes.insert(sizes.begin() + dim + 1, repeats);
  const auto copies =
      port::clone(port::expand(port::unsqueeze(t, dim + 1), sizes), MemoryFormat::Contiguous);
  return port::flatten(copies, dim, dim + 1);
}
inline paddle::Tensor repeat_interleave(const paddle::Tensor& t, const paddle::Tensor& repeats,
                                        int64_t dim) {
  const auto counts = port::expand(repeats, port::size(t, dim));
  const auto positions = port::arange(port::item<int64_t>(port::sum(counts)), t.place());
  return port::index_select(t, dim,
                            port::searchsorted(port::cumsum(counts, 0), positions, false, true));
}
inline paddle::Tensor repeat_interleave(const paddle::Tensor& t, const Operand& repeats) {
  return repeats.weight() ? port::repeat_interleave(port::flatten(t), repeats.tensor, 0)
                          : port::repeat_interleave(port::flatten(t), repeats.number.toLong(), 0);
}

// The arguments of torch's `pad`.
struct Padding {
  Padding(const std::vector<int64_t>& widths) : widths(widths) {}
  Padding& mode(const char* name) { return kind = name, *this; }
  Padding& value(double number) { return fill = number, *this; }

  Ints widths;
  std::string kind = "constant";
  double fill = 0;
};

inline paddle::Tensor pad(const paddle::Tensor& t, const Ints& widths,
                          const std::string& mode = "constant", std::optional<double> value = {}) {
  if (mode == "constant") return port::constant_pad_nd(t, widths, value.value_or(0));
  PD_CHECK(mode == "reflect" || mode == "replicate" || mode == "circular", "unknown mode ", mode);
  PD_CHECK(widths.size() % 2 == 0, "the padding needs two widths for each dimension");
  auto result = t;
  for (size_t i = 0; i < widths.size(); i += 2) {
    const int64_t dim = -1 - int64_t(i / 2), last = port::size(t, dim) - 1;
    const int64_t widest = std::max(widths[i], widths[i + 1]) - (mode == "circular");
    PD_CHECK(last >= 0 && (mode == "replicate" || widest <= last), "the padding is too wide");
    PD_CHECK(mode != "circular" || std::min(widths[i], widths[i + 1]) >= 0,
             "a port cannot cut and wrap around at once");
    std::vector<int64_t> sources;
    for (int64_t at = -widths[i]; at <= last + widths[i + 1]; ++at) {
      const int64_t edge = std::clamp<int64_t>(at, 0, last), around = (at + last + 1) % (last + 1);
      sources.push_back(mode == "replicate" ? edge : mode == "reflect" ? 2 * edge - at : around);
    }
    result = port::index_select(result, dim, port::tensor(sources));
  }
  return result;
}

inline paddle::Tensor pad_as(const paddle::Tensor& t, const Padding& padding) {
  return port::pad(t, padding.widths, padding.kind, padding.fill);
}

inline paddle::Tensor tile(const paddle::Tensor& t, Ints repeats) {
  while (int64_t(repeats.size()) < port::dim(t)) repeats.insert(repeats.begin(), 1);
  return port::repeat(t, repeats);
}

inline std::vector<paddle::Tensor> broadcast_tensors(std::vector<paddle::Tensor> tensors) {
  std::vector<int64_t> sizes;
  for (const auto& t : tensors) sizes = port::broadcast(sizes, t.shape());
  for (auto& t : tensors) t = port::expand(t, sizes);
  return tensors;
}

inline std::vector<paddle::Tensor> meshgrid(std::vector<paddle::Tensor> tensors,
                                            std::string_view indexing = "ij") {
  PD_CHECK(indexing == "ij" || indexing == "xy", "unknown indexing ", indexing);
  const bool swaps = indexing == "xy" && tensors.size() > 1;
  for (size_t i = 0; i < tensors.size(); ++i) {
    std::vector<int64_t> sizes(tensors.size(), 1);
    sizes[swaps && i < 2 ? 1 - i : i] = tensors[i].numel();
    tensors[i] = port::view(tensors[i], sizes);
  }
  return port::broadcast_tensors(tensors);
}

inline paddle::Tensor flatten_dense_tensors(std::vector<paddle::Tensor> tensors) {
  for (auto& t : tensors) t = port::flatten(port::contiguous(t));
  return tensors.size() == 1 ? tensors[0] : port::cat(tensors);
}

inline std::vector<paddle::Tensor> unflatten_dense_tensors(const paddle::Tensor& flat,
                                                           std::vector<paddle::Tensor> tensors) {
  int64_t start = 0;
  for (auto& t : tensors) {
    t = port::view(port::narrow(flat, 0, start, t.numel()), t.numel() ? Ints(t.shape()) : Ints(0));
    start += t.numel();
  }
  return tensors;
}

inline paddle::Tensor masked_scatter_(const paddle::Tensor& t, const paddle::Tensor& mask,
                                      const paddle::Tensor& source) {
  const auto chosen = port::at_least_1d(port::expand(mask, t.shape()));
  const auto count = port::item<int64_t>(port::sum(chosen));
  const auto values = port::narrow(port::flatten(source), 0, 0, count);
  port::index_put_(port::at_least_1d(t), {chosen}, values);
  return t;
}

inline paddle::Tensor take(const paddle::Tensor& t, const paddle::Tensor& index) {
  return port::view(port::index(port::flatten(t), {port::flatten(index)}), index.shape());
}

inline paddle::Tensor one_hot(const paddle::Tensor& t, int64_t num_classes = -1) {
  const int64_t needed = t.numel() ? port::item<int64_t>(port::max(t)) + 1 : 0;
  if (num_classes == -1) num_classes = needed;
  PD_CHECK(num_classes >= needed && (!t.numel() || port::item<int64_t>(port::min(t)) >= 0),
           "a class is negative, or not below the number of classes");
  const auto hits = port::eq(port::unsqueeze(t, -1), port::arange(num_classes, t.place()));
  return port::convert(hits, paddle::DataType::INT64);
}

inline paddle::Tensor fill_diagonal_(const paddle::Tensor& t, Scalar value) {
  auto line = port::diagonal(t);
  while (port::dim(line) > 1) line = port::diagonal(line);
  port::fill_(line, value);
  return t;
}

inline paddle::Tensor oblong_eye(int64_t n, int64_t m, const Options& options = {}) {
  return port::fill_diagonal_(port::zeros({n, m}, options), 1);
}

inline paddle::Tensor diag(const paddle::Tensor& t, int64_t offset = 0) {
  PD_CHECK(port::dim(t) == 1 || port::dim(t) == 2, "diag takes a vector or a matrix");
  if (port::dim(t) == 2) return port::clone(port::diagonal(t, offset));
  const int64_t side = t.numel() + std::abs(offset);
  const auto result = port::new_zeros(t, {side, side});
  port::copy_(port::diagonal(result, offset), t);
  return result;
}

inline paddle::Tensor take_along_dim(const paddle::Tensor& t, const paddle::Tensor& indices,
                                     int64_t dim) {
  PD_CHECK(port::dim(t) == port::dim(indices), "the indices must have the tensor's rank");
  dim = port::wrap_dim(dim, t.dims().size());
  auto sizes = t.shape();
  sizes.at(dim) = 1;
  sizes = port::broadcast(sizes, indices.shape());
  const auto at = port::expand(port::add(indices, port::lt(indices, 0), t.dims()[dim]), sizes);
  sizes[dim] = t.dims()[dim];
  return port::gather(port::expand(t, sizes), dim, at);
}

inline paddle::Tensor embedding(const paddle::Tensor& weight, const paddle::Tensor& indices) {
  auto sizes = indices.shape();
  sizes.push_back(port::size(weight, 1));
  return port::view(port::index_select(weight, 0, port::flatten(indices)), sizes);
}

inline paddle::Tensor vstack(std::vector<paddle::Tensor> tensors) {
  for (auto& t : tensors) t = port::dim(t) < 2 ? port::unsqueeze(port::at_least_1d(t), 0) : t;
  return port::cat(tensors, 0);
}

inline paddle::Tensor hstack(std::vector<paddle::Tensor> tensors) {
  for (auto& t : tensors) t = port::at_least_1d(t);
  return port::cat(tensors, port::dim(tensors.at(0)) > 1);
}

}  // namespace port

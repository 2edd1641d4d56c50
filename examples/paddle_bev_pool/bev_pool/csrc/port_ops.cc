// The Paddle operators of bev_pool: kernels, shape and dtype inference, and registration.
#include <algorithm>
#include <cmath>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include "paddle/extension.h"
#include "port/tensor.h"
#include "port/shape.h"

void bev_pool_v2_forward(
    paddle::Tensor, paddle::Tensor, paddle::Tensor, paddle::Tensor, paddle::Tensor, paddle::Tensor,
    paddle::Tensor, paddle::Tensor);
void bev_pool_v2_backward(
    paddle::Tensor, paddle::Tensor, paddle::Tensor, paddle::Tensor, paddle::Tensor, paddle::Tensor,
    paddle::Tensor, paddle::Tensor, paddle::Tensor, paddle::Tensor);

namespace {

// What the operators' Python originals took for granted.
namespace glue {

// Paddle 2 hands over a gradient without elements on no device.
inline void place_if_empty(const paddle::Tensor& gradient, const paddle::Tensor& input) {
  if (gradient.numel() > 0) return;
  port::set_(gradient, port::empty(gradient.shape(), port::options(input).dtype(gradient.dtype())));
}

}  // namespace glue

// Python gets this as a RuntimeError, as it does a failed check of torch's.
[[noreturn]] void Fail(const std::string& message) {
  PADDLE_THROW(phi::errors::PreconditionNotMet("%s", message));
}

// Paddle aborts the process on any exception that is not one of its own.
template <paddle::KernelFunc kernel, size_t hidden_outputs = 0, size_t... unread_inputs>
void Raising(paddle::CustomOpKernelContext* context) {
  try {
    port::Call call(context);
    call.begin();
    kernel(context);
    call.end(hidden_outputs);
    (call.unwatch(unread_inputs), ...);
  } catch (const std::out_of_range& error) {
    Fail(std::string("(IndexError) ") + error.what());
  } catch (const std::invalid_argument& error) {
    Fail(std::string("(ValueError) ") + error.what());
  } catch (const std::exception& error) {
    Fail(error.what());
  } catch (...) {
    Fail("The operator threw something other than a std::exception.");
  }
}

// Without this, Paddle would take every second derivative to be zero.
std::vector<paddle::Tensor> NoSecondDerivative() {
  Fail("This operator has no second derivative. Convert with --autograd pylayer to keep the "
       "part of it that the original had.");
}

}  // namespace

// BevPoolV2, from bev_pool/bev_pool.py

static std::vector<paddle::Tensor> BevPoolV2Forward(
    const paddle::Tensor& depth, const paddle::Tensor& feat, const paddle::Tensor& ranks_depth,
    const paddle::Tensor& ranks_feat, const paddle::Tensor& ranks_bev,
    const paddle::Tensor& interval_starts, const paddle::Tensor& interval_lengths,
    const std::vector<int>& bev_feat_shapeAttr) {
  const std::vector<int64_t> bev_feat_shape(bev_feat_shapeAttr.begin(), bev_feat_shapeAttr.end());
  auto depth_2 = port::to(depth, paddle::DataType::FLOAT32);
  auto feat_2 = port::to(feat, paddle::DataType::FLOAT32);
  auto ranks_depth_2 = port::to(ranks_depth, paddle::DataType::INT32);
  auto ranks_feat_2 = port::to(ranks_feat, paddle::DataType::INT32);
  auto ranks_bev_2 = port::to(ranks_bev, paddle::DataType::INT32);
  auto interval_starts_2 = port::to(interval_starts, paddle::DataType::INT32);
  auto interval_lengths_2 = port::to(interval_lengths, paddle::DataType::INT32);
  // Cells that no point falls into stay zero.
  auto out = port::new_zeros(feat_2, bev_feat_shape);
  port::check_together(
      "bev_pool_v2_forward",
      {
          depth_2, feat_2, out, ranks_depth_2, ranks_feat_2, ranks_bev_2, interval_lengths_2,
          interval_starts_2});
  ::bev_pool_v2_forward(
      depth_2, feat_2, out, ranks_depth_2, ranks_feat_2, ranks_bev_2, interval_lengths_2,
      interval_starts_2);
  port::check_launch();
  return {port::output(out)};
}

static std::vector<paddle::Tensor> BevPoolV2Backward(
    const paddle::Tensor& depth, const paddle::Tensor& feat, const paddle::Tensor& ranks_depth,
    const paddle::Tensor& ranks_feat, const paddle::Tensor& ranks_bev,
    const paddle::Tensor& out_grad) {
  glue::place_if_empty(out_grad, depth);
  auto depth_2 = port::to(depth, paddle::DataType::FLOAT32);
  auto feat_2 = port::to(feat, paddle::DataType::FLOAT32);
  auto ranks_depth_2 = port::to(ranks_depth, paddle::DataType::INT32);
  auto ranks_feat_2 = port::to(ranks_feat, paddle::DataType::INT32);
  auto ranks_bev_2 = port::to(ranks_bev, paddle::DataType::INT32);
  // One thread sums a feature row's gradient, so the points are regrouped by feature row.
  auto order = port::argsort(ranks_feat_2);
  auto ranks_depth_3 = port::index(ranks_depth_2, {order});
  auto ranks_feat_3 = port::index(ranks_feat_2, {order});
  auto ranks_bev_3 = port::index(ranks_bev_2, {order});
  const int64_t points = ranks_feat_3.shape().at(0);
  auto is_first = port::ones(
      {points}, port::Options().dtype(paddle::DataType::BOOL).device(ranks_feat_3.place()));
  port::copy_(
      port::slice(is_first, 0, 1, INT64_MAX),
      port::ne(port::slice(ranks_feat_3, 0, 1, INT64_MAX), port::slice(ranks_feat_3, 0, 0, -1)));
  auto starts = port::to(port::select(port::nonzero(is_first), 1, 0), paddle::DataType::INT32);
  auto ends = port::full_like(starts, points);
  port::copy_(port::slice(ends, 0, 0, -1), port::slice(starts, 0, 1, INT64_MAX));
  auto lengths = port::sub(ends, starts);
  auto depth_grad = port::zeros_like(depth_2);
  auto feat_grad = port::zeros_like(feat_2);
  port::check_together(
      "bev_pool_v2_backward",
      {
          out_grad, depth_grad, feat_grad, depth_2, feat_2, ranks_depth_3, ranks_feat_3,
          ranks_bev_3, lengths, starts});
  ::bev_pool_v2_backward(
      out_grad, depth_grad, feat_grad, depth_2, feat_2, ranks_depth_3, ranks_feat_3, ranks_bev_3,
      lengths, starts);
  port::check_launch();
  return {port::gradient(depth_grad, depth), port::gradient(feat_grad, feat)};
}

static std::vector<std::vector<int64_t>> BevPoolV2InferShape(
    const std::vector<int64_t>& /*depth_shape*/, const std::vector<int64_t>& /*feat_shape*/,
    const std::vector<int64_t>& /*ranks_depth_shape*/,
    const std::vector<int64_t>& /*ranks_feat_shape*/,
    const std::vector<int64_t>& /*ranks_bev_shape*/,
    const std::vector<int64_t>& /*interval_starts_shape*/,
    const std::vector<int64_t>& /*interval_lengths_shape*/,
    const std::vector<int>& bev_feat_shapeAttr) {
  return {port::Shape::values(bev_feat_shapeAttr).sizes()};
}

static std::vector<paddle::DataType> BevPoolV2InferDtype(
    paddle::DataType /*depth_dtype*/, paddle::DataType /*feat_dtype*/,
    paddle::DataType /*ranks_depth_dtype*/, paddle::DataType /*ranks_feat_dtype*/,
    paddle::DataType /*ranks_bev_dtype*/, paddle::DataType /*interval_starts_dtype*/,
    paddle::DataType /*interval_lengths_dtype*/) {
  return {paddle::DataType::FLOAT32};
}

PD_BUILD_OP(bev_pool_v2_op)
    .Inputs({
        "depth", "feat", "ranks_depth", "ranks_feat", "ranks_bev", "interval_starts",
        "interval_lengths"})
    .Outputs({"out"})
    .Attrs({"bev_feat_shape: std::vector<int>"})
    .SetKernelFn(Raising<PD_KERNEL(BevPoolV2Forward)>)
    .SetInferShapeFn(PD_INFER_SHAPE(BevPoolV2InferShape))
    .SetInferDtypeFn(PD_INFER_DTYPE(BevPoolV2InferDtype));

PD_BUILD_GRAD_OP(bev_pool_v2_op)
    .Inputs({"depth", "feat", "ranks_depth", "ranks_feat", "ranks_bev", paddle::Grad("out")})
    .Outputs({paddle::Grad("depth"), paddle::Grad("feat")})
    .SetKernelFn(Raising<PD_KERNEL(BevPoolV2Backward)>);

PD_BUILD_DOUBLE_GRAD_OP(bev_pool_v2_op)
    .Inputs({paddle::Grad(paddle::Grad("depth")), paddle::Grad(paddle::Grad("feat"))})
    .Outputs({paddle::Grad("depth"), paddle::Grad("feat"), paddle::Grad(paddle::Grad("out"))})
    .SetKernelFn(PD_KERNEL(NoSecondDerivative));

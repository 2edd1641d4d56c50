// The Paddle operators of bev_pool: kernels, shape and dtype inference, and registration.
#include "port/tensor.h"

void bev_pool_v2_forward(
    paddle::Tensor, paddle::Tensor, paddle::Tensor, paddle::Tensor, paddle::Tensor, paddle::Tensor,
    paddle::Tensor, paddle::Tensor);
void bev_pool_v2_backward(
    paddle::Tensor, paddle::Tensor, paddle::Tensor, paddle::Tensor, paddle::Tensor, paddle::Tensor,
    paddle::Tensor, paddle::Tensor, paddle::Tensor, paddle::Tensor);

namespace {

// Python gets this as a RuntimeError, as it does a failed check of torch's.
[[noreturn]] void Fail(const std::string& message) {
  PADDLE_THROW(phi::errors::PreconditionNotMet("%s", message));
}

// Paddle aborts the process on any exception that is not one of its own.
template <paddle::KernelFunc kernel, size_t hidden_outputs = 0>
void Raising(paddle::CustomOpKernelContext* context) try {
  port::Call call(context);
  call.begin();
  kernel(context);
  call.end(hidden_outputs);
} catch (const std::out_of_range& error) {
  Fail(std::string("(IndexError) ") + error.what());
} catch (const std::invalid_argument& error) {
  Fail(std::string("(ValueError) ") + error.what());
} catch (const std::exception& error) {
  Fail(error.what());
} catch (...) {
  Fail("The operator threw something other than a std::exception.");
}

// Paddle lets None in. And it drops the gradients of the sources of an input that has none.
template <paddle::KernelFunc kernel, size_t... constant_inputs>
void Forward(paddle::CustomOpKernelContext* context) {
  auto& inputs = *context->AllMutableInput();
  const auto is_given = [](const paddle::Tensor& input) { return input.defined(); };
  if (!std::all_of(inputs.begin(), inputs.end(), is_given)) Fail("(TypeError) None is no tensor");
  kernel(context);
  (inputs[context->InputRangeAt(constant_inputs).first].set_autograd_meta(nullptr), ...);
  for (auto& input : inputs) {  // flags and integers precede FLOAT32
    if (input.dtype() < paddle::DataType::FLOAT32) input.set_autograd_meta(nullptr);
  }
}

// Without this, Paddle would take every second derivative to be zero.
std::vector<paddle::Tensor> NoSecondDerivative() {
  Fail("This operator has no second derivative. Convert with --autograd pylayer.");
}

}  // namespace

// BevPoolV2, from bev_pool/bev_pool.py

static std::vector<paddle::Tensor> BevPoolV2Forward(
    const paddle::Tensor& depth_in, const paddle::Tensor& feat_in,
    const paddle::Tensor& ranks_depth_in, const paddle::Tensor& ranks_feat_in,
    const paddle::Tensor& ranks_bev_in, const paddle::Tensor& interval_starts_in,
    const paddle::Tensor& interval_lengths_in, const std::vector<int>& bev_feat_shapeAttr) {
  const std::vector<int64_t> bev_feat_shape(bev_feat_shapeAttr.begin(), bev_feat_shapeAttr.end());
  auto depth = port::cast(depth_in, paddle::DataType::FLOAT32);
  auto feat = port::cast(feat_in, paddle::DataType::FLOAT32);
  auto ranks_depth = port::cast(ranks_depth_in, paddle::DataType::INT32);
  auto ranks_feat = port::cast(ranks_feat_in, paddle::DataType::INT32);
  auto ranks_bev = port::cast(ranks_bev_in, paddle::DataType::INT32);
  auto interval_starts = port::cast(interval_starts_in, paddle::DataType::INT32);
  auto interval_lengths = port::cast(interval_lengths_in, paddle::DataType::INT32);
  // Cells that no point falls into stay zero.
  auto out = port::zeros(bev_feat_shape, feat.dtype(), feat.place());
  port::check_together(
      "bev_pool_v2_forward",
      {depth, feat, out, ranks_depth, ranks_feat, ranks_bev, interval_lengths, interval_starts});
  ::bev_pool_v2_forward(
      depth, feat, out, ranks_depth, ranks_feat, ranks_bev, interval_lengths, interval_starts);
  port::check_launch();
  return {out};
}

static std::vector<paddle::Tensor> BevPoolV2Backward(
    const paddle::Tensor& depth_in, const paddle::Tensor& feat_in,
    const paddle::Tensor& ranks_depth_in, const paddle::Tensor& ranks_feat_in,
    const paddle::Tensor& ranks_bev_in, const paddle::Tensor& out_grad) {
  port::place_if_empty(out_grad, depth_in);
  auto depth = port::cast(depth_in, paddle::DataType::FLOAT32);
  auto feat = port::cast(feat_in, paddle::DataType::FLOAT32);
  auto ranks_depth = port::cast(ranks_depth_in, paddle::DataType::INT32);
  auto ranks_feat = port::cast(ranks_feat_in, paddle::DataType::INT32);
  auto ranks_bev = port::cast(ranks_bev_in, paddle::DataType::INT32);
  // One thread sums a feature row's gradient, so the points are regrouped by feature row.
  auto order = port::order_of(ranks_feat);
  ranks_depth = port::take_rows(ranks_depth, order);
  ranks_feat = port::take_rows(ranks_feat, order);
  ranks_bev = port::take_rows(ranks_bev, order);
  const int64_t points = ranks_feat.shape().at(0);
  auto is_first = port::filled({points}, 1, paddle::DataType::BOOL, ranks_feat.place());
  port::overwrite(
      port::rows(is_first, 1),
      port::differ(port::rows(ranks_feat, 1), port::rows(ranks_feat, 0, -1)));
  auto starts = port::cast(port::where_true(is_first), paddle::DataType::INT32);
  auto ends = port::filled(starts.shape(), points, starts.dtype(), starts.place());
  port::overwrite(port::rows(ends, 0, -1), port::rows(starts, 1));
  auto lengths = port::minus(ends, starts);
  auto depth_grad = port::zeros(depth.shape(), depth.dtype(), depth.place());
  auto feat_grad = port::zeros(feat.shape(), feat.dtype(), feat.place());
  port::check_together(
      "bev_pool_v2_backward",
      {out_grad, depth_grad, feat_grad, depth, feat, ranks_depth, ranks_feat, ranks_bev, lengths,
       starts});
  ::bev_pool_v2_backward(
      out_grad, depth_grad, feat_grad, depth, feat, ranks_depth, ranks_feat, ranks_bev, lengths,
      starts);
  port::check_launch();
  return {port::cast(depth_grad, depth_in.dtype()), port::cast(feat_grad, feat_in.dtype())};
}

static std::vector<std::vector<int64_t>> BevPoolV2InferShape(
    const std::vector<int>& bev_feat_shapeAttr) {
  return {std::vector<int64_t>(bev_feat_shapeAttr.begin(), bev_feat_shapeAttr.end())};
}

static std::vector<paddle::DataType> BevPoolV2InferDtype() { return {paddle::DataType::FLOAT32}; }

PD_BUILD_OP(bev_pool_v2_op)
    .Inputs({
        "depth", "feat", "ranks_depth", "ranks_feat", "ranks_bev", "interval_starts",
        "interval_lengths"})
    .Outputs({"out"})
    .Attrs({"bev_feat_shape: std::vector<int>"})
    .SetKernelFn(Forward<Raising<PD_KERNEL(BevPoolV2Forward)>, 2, 3, 4, 5, 6>)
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

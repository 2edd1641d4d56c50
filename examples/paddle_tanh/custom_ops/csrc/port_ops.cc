// The Paddle operators of custom_ops: kernels, shape and dtype inference, and registration.
#include "port/tensor.h"

paddle::Tensor tanh_forward(const paddle::Tensor&);
paddle::Tensor tanh_backward(const paddle::Tensor&, const paddle::Tensor&);

namespace {

// Python gets this as a RuntimeError, as it does a failed check of torch's.
[[noreturn]] void Fail(const std::string& message) {
  PADDLE_THROW(phi::errors::PreconditionNotMet("%s", message));
}

// Paddle aborts the process on any exception that is not one of its own.
template <paddle::KernelFunc kernel, size_t hidden_outputs = 0, size_t... unread_inputs>
void Raising(paddle::CustomOpKernelContext* context) try {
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

// Tanh, from custom_ops.py

static std::vector<paddle::Tensor> TanhForward(const paddle::Tensor& x) {
  auto y = ::tanh_forward(x);
  // The derivative is 1 - y * y, so the result is all that backward needs.
  port::check_launch();
  return {port::output(y, {x})};
}

static std::vector<paddle::Tensor> TanhBackward(
    const paddle::Tensor& x, const paddle::Tensor& y, const paddle::Tensor& y_grad) {
  port::place_if_empty(y_grad, x);
  port::check_together("tanh_backward", {y, y_grad});
  auto returned = ::tanh_backward(y, y_grad);
  port::check_launch();
  return {port::output(port::fitting(returned, x), {y_grad})};
}

static std::vector<std::vector<int64_t>> TanhInferShape(const std::vector<int64_t>& x_shape) {
  return {x_shape};
}

static std::vector<paddle::DataType> TanhInferDtype(paddle::DataType x_dtype) { return {x_dtype}; }

PD_BUILD_OP(custom_ops_tanh_op)
    .Inputs({"x"})
    .Outputs({"y"})
    .SetKernelFn(Forward<Raising<PD_KERNEL(TanhForward), 0, 0>>)
    .SetInferShapeFn(PD_INFER_SHAPE(TanhInferShape))
    .SetInferDtypeFn(PD_INFER_DTYPE(TanhInferDtype));

PD_BUILD_GRAD_OP(custom_ops_tanh_op)
    .Inputs({"x", "y", paddle::Grad("y")})
    .Outputs({paddle::Grad("x")})
    .SetKernelFn(Raising<PD_KERNEL(TanhBackward)>);

PD_BUILD_DOUBLE_GRAD_OP(custom_ops_tanh_op)
    .Inputs({paddle::Grad(paddle::Grad("x"))})
    .Outputs({paddle::Grad("x"), paddle::Grad(paddle::Grad("y"))})
    .SetKernelFn(PD_KERNEL(NoSecondDerivative));

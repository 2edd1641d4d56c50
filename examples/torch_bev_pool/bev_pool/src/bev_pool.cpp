// Bindings of BEVPoolv2. The caller allocates the results and fills them with zeros.

#include <c10/cuda/CUDAGuard.h>
#include <torch/extension.h>

// Defined in bev_pool_cuda.cu.
void bev_pool_v2(int channels, int intervals, const float* depth, const float* feat,
                 const int* ranks_depth, const int* ranks_feat, const int* ranks_bev,
                 const int* interval_starts, const int* interval_lengths, float* out);

void bev_pool_v2_grad(int channels, int intervals, const float* out_grad, const float* depth,
                      const float* feat, const int* ranks_depth, const int* ranks_feat,
                      const int* ranks_bev, const int* interval_starts,
                      const int* interval_lengths, float* depth_grad, float* feat_grad);

// An interval is a run of points with the same grid cell.
void bev_pool_v2_forward(const at::Tensor depth, const at::Tensor feat, at::Tensor out,
                         const at::Tensor ranks_depth, const at::Tensor ranks_feat,
                         const at::Tensor ranks_bev, const at::Tensor interval_lengths,
                         const at::Tensor interval_starts) {
  TORCH_CHECK(depth.is_cuda() && feat.is_cuda(), "depth and feat must be on the GPU");
  const int channels = feat.size(4);
  const int intervals = interval_lengths.size(0);
  TORCH_CHECK(out.size(4) == channels, "the grid must have as many channels as feat");
  const at::cuda::OptionalCUDAGuard guard(device_of(depth));
  bev_pool_v2(channels, intervals, depth.data_ptr<float>(), feat.data_ptr<float>(),
              ranks_depth.data_ptr<int>(), ranks_feat.data_ptr<int>(), ranks_bev.data_ptr<int>(),
              interval_starts.data_ptr<int>(), interval_lengths.data_ptr<int>(),
              out.data_ptr<float>());
}

// Here an interval is a run of points with the same feature row.
void bev_pool_v2_backward(const at::Tensor out_grad, at::Tensor depth_grad, at::Tensor feat_grad,
                          const at::Tensor depth, const at::Tensor feat,
                          const at::Tensor ranks_depth, const at::Tensor ranks_feat,
                          const at::Tensor ranks_bev, const at::Tensor interval_lengths,
                          const at::Tensor interval_starts) {
  const int channels = out_grad.size(4);
  const int intervals = interval_lengths.size(0);
  const at::cuda::OptionalCUDAGuard guard(device_of(out_grad));
  bev_pool_v2_grad(channels, intervals, out_grad.data_ptr<float>(), depth.data_ptr<float>(),
                   feat.data_ptr<float>(), ranks_depth.data_ptr<int>(), ranks_feat.data_ptr<int>(),
                   ranks_bev.data_ptr<int>(), interval_starts.data_ptr<int>(),
                   interval_lengths.data_ptr<int>(), depth_grad.data_ptr<float>(),
                   feat_grad.data_ptr<float>());
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("bev_pool_v2_forward", &bev_pool_v2_forward, "Pools features into the grid");
  m.def("bev_pool_v2_backward", &bev_pool_v2_backward, "Gradients of depth and feat");
}

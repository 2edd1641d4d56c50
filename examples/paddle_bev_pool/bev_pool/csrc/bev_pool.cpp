// Bindings of BEVPoolv2. The caller allocates the results and fills them with zeros.

#include "port/tensor.h"

// Defined in bev_pool_cuda.cu.
void bev_pool_v2(int channels, int intervals, const float* depth, const float* feat,
                 const int* ranks_depth, const int* ranks_feat, const int* ranks_bev,
                 const int* interval_starts, const int* interval_lengths, float* out);

void bev_pool_v2_grad(int channels, int intervals, const float* out_grad, const float* depth,
                      const float* feat, const int* ranks_depth, const int* ranks_feat,
                      const int* ranks_bev, const int* interval_starts,
                      const int* interval_lengths, float* depth_grad, float* feat_grad);

// An interval is a run of points with the same grid cell.
void bev_pool_v2_forward(const paddle::Tensor depth, const paddle::Tensor feat, paddle::Tensor out,
                         const paddle::Tensor ranks_depth, const paddle::Tensor ranks_feat,
                         const paddle::Tensor ranks_bev, const paddle::Tensor interval_lengths,
                         const paddle::Tensor interval_starts) {
  PD_CHECK(depth.is_gpu() && feat.is_gpu(), "depth and feat must be on the GPU");
  const int channels = feat.dims().at(4);
  const int intervals = interval_lengths.dims().at(0);
  PD_CHECK(out.dims().at(4) == channels, "the grid must have as many channels as feat");
  const port::DeviceGuard guard(port::device_of(depth));
  bev_pool_v2(channels, intervals, port::data<float>(depth), port::data<float>(feat),
              port::data<int>(ranks_depth), port::data<int>(ranks_feat), port::data<int>(ranks_bev),
              port::data<int>(interval_starts), port::data<int>(interval_lengths),
              port::data<float>(out));
}

// Here an interval is a run of points with the same feature row.
void bev_pool_v2_backward(const paddle::Tensor out_grad, paddle::Tensor depth_grad,
                          paddle::Tensor feat_grad,
                          const paddle::Tensor depth, const paddle::Tensor feat,
                          const paddle::Tensor ranks_depth, const paddle::Tensor ranks_feat,
                          const paddle::Tensor ranks_bev, const paddle::Tensor interval_lengths,
                          const paddle::Tensor interval_starts) {
  const int channels = out_grad.dims().at(4);
  const int intervals = interval_lengths.dims().at(0);
  const port::DeviceGuard guard(port::device_of(out_grad));
  bev_pool_v2_grad(channels, intervals, port::data<float>(out_grad), port::data<float>(depth),
                   port::data<float>(feat), port::data<int>(ranks_depth),
                   port::data<int>(ranks_feat),
                   port::data<int>(ranks_bev), port::data<int>(interval_starts),
                   port::data<int>(interval_lengths), port::data<float>(depth_grad),
                   port::data<float>(feat_grad));
}

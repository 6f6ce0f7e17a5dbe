// resight_kernels._native: checks DLPack arrays and hands their pointers to the kernels.
// The caller allocates every result, so that memory comes from its own framework's allocator.
#include <nanobind/stl/optional.h>

#include <optional>

#include "bindings/arrays.h"
#include "cpu/isa.h"
#include "efdm/efdm.h"
#include "triplet/triplet.h"

namespace resight::bindings {
namespace {

constexpr const char* kCudaArchitectures = RESIGHT_CUDA_ARCHITECTURES;  // from setup.py; empty without CUDA
constexpr bool kCuda = kCudaArchitectures[0] != '\0';

constexpr const char* kHowToGetCuda =
    "for CUDA, put nvcc on PATH or set CUDA_HOME, then reinstall resight from source with "
    "RESIGHT_KERNELS_CUDA=1";

// `queue` is the number of threads for arrays on the CPU, and the stream for arrays on a GPU.
template <class Problem, class... Workspace>
void dispatch(const Problem& problem, const Argument& first, uintptr_t queue, Workspace... workspace) {
  if (!first.on_gpu()) {
    const nb::gil_scoped_release unlocked;
    return run(problem, Cpu{int(std::clamp<uintptr_t>(queue, 1, 1024))});
  }
  if constexpr (kCuda) {
    const nb::gil_scoped_release unlocked;  // a launch blocks when the stream's queue is full
    run(problem, Gpu{first.device_id(), reinterpret_cast<void*>(queue)}, workspace...);
  } else {
    throw std::runtime_error(std::string("resight_kernels was built for the CPU only; ") + kHowToGetCuda);
  }
}

int64_t efdm_workspace_bytes(int64_t images, int64_t channels, int64_t length) {
  if constexpr (kCuda) return efdm::gpu_workspace_bytes(images, channels, length);
  return 0;
}

template <efdm::Pass kPass>
void efdm_pass(const Input& in, const Input& partner, const Input& weight, const Output& out,
               const Output& ranks, const std::optional<Output>& workspace, uintptr_t queue) {
  const Argument x(kPass == efdm::Pass::kForward ? "x" : "gradient", in);
  const Dtype dtype = x.of_rank(4, "(B, C, H, W)").float_type();
  const int64_t images = x[0], channels = x[1], length = x[2] * x[3];
  if (length > Argument::kMaxExtent) x.fail("has too many values in each channel");
  Argument("partner", partner)
      .of_type(nb::dtype<int64_t>())
      .of_shape({images})
      .beside(x)
      .contiguous()
      .aligned();
  Argument("weight", weight).of_type(nb::dtype<float>()).of_shape({images}).beside(x).contiguous().aligned();

  const bool channels_last = !x.is_contiguous();
  for (const Argument& array : {x, Argument("out", out).like(x)}) {
    (channels_last ? array.channels_last() : array.contiguous()).aligned();
  }
  const auto rank_type = length <= efdm::kMaxShortRankLength ? nb::dtype<int16_t>() : nb::dtype<int32_t>();
  Argument("ranks", ranks)
      .of_type(rank_type)
      .of_shape({images, channels, x[2], x[3]})
      .beside(x)
      .contiguous()
      .aligned();
  if (x.on_gpu()) {
    if (!workspace) x.fail("is on a GPU, which needs a workspace");
    const int64_t bytes = efdm_workspace_bytes(images, channels, length);
    Argument("workspace", *workspace)
        .of_type(nb::dtype<uint8_t>())
        .of_shape({bytes})
        .beside(x)
        .contiguous()
        .aligned(4);
  }
  const efdm::Problem problem{kPass,
                              dtype,
                              images,
                              channels,
                              length,
                              channels_last,
                              in.data(),
                              static_cast<const int64_t*>(partner.data()),
                              static_cast<const float*>(weight.data()),
                              out.data(),
                              ranks.data()};
  dispatch(problem, x, queue, workspace ? workspace->data() : nullptr);
}

void check_partners() {
  if constexpr (kCuda) efdm::check_partners();
}

triplet::Embeddings checked_embeddings(const Argument& x, const Input& array) {
  const Dtype dtype = x.of_rank(2, "(B, D)").float_type();
  x.contiguous().aligned();
  return {dtype, x[0], x[1], array.data()};
}

void check_triplets(const Argument& triplets, const Argument& x) {
  triplets.of_type(nb::dtype<int32_t>()).of_shape({x[0] + 1, 4}).beside(x).contiguous();
  triplets.aligned(alignof(triplet::Triplet));
}

void triplet_forward(const Input& embeddings, const Input& labels, float margin, const Output& loss,
                     const Output& triplets, uintptr_t queue) {
  const Argument x("embeddings", embeddings);
  const triplet::Forward problem{
      checked_embeddings(x, embeddings), static_cast<const int64_t*>(labels.data()), margin,
      static_cast<float*>(loss.data()), static_cast<triplet::Triplet*>(triplets.data())};
  Argument("labels", labels).of_type(nb::dtype<int64_t>()).of_shape({x[0]}).beside(x).contiguous().aligned();
  Argument("loss", loss).of_type(nb::dtype<float>()).of_shape({}).beside(x).aligned();
  check_triplets({"triplets", triplets}, x);
  dispatch(problem, x, queue);
}

void triplet_backward(const Input& embeddings, const Input& triplets, const Input& loss_gradient,
                      const Output& out, uintptr_t queue) {
  const Argument x("embeddings", embeddings);
  const triplet::Backward problem{checked_embeddings(x, embeddings),
                                  static_cast<const triplet::Triplet*>(triplets.data()),
                                  static_cast<const float*>(loss_gradient.data()), out.data()};
  check_triplets({"triplets", triplets}, x);
  Argument("gradient", loss_gradient).of_type(nb::dtype<float>()).of_shape({}).beside(x).aligned();
  Argument("out", out).like(x).contiguous().aligned();
  dispatch(problem, x, queue);
}

}  // namespace
}  // namespace resight::bindings

NB_MODULE(_native, module) {
  using namespace resight;
  using namespace resight::bindings;
  using namespace nb::literals;

  module.attr("CUDA_ARCHITECTURES") = kCudaArchitectures;
  module.attr("HOW_TO_GET_CUDA") = kHowToGetCuda;
  module.attr("MAX_SHORT_RANK_LENGTH") = efdm::kMaxShortRankLength;
  module.attr("VECTOR_INSTRUCTIONS") = cpu::active_isa_name();

  const auto def_efdm = [&](const char* name, auto function) {
    module.def(name, function, "x"_a, "partner"_a, "weight"_a, "out"_a, "ranks"_a, "workspace"_a.none(),
               "queue"_a);
  };
  def_efdm("efdm_forward", efdm_pass<efdm::Pass::kForward>);
  def_efdm("efdm_backward", efdm_pass<efdm::Pass::kBackward>);
  module.def("efdm_workspace_bytes", efdm_workspace_bytes);
  module.def("check_partners", check_partners);
  module.def("triplet_forward", triplet_forward);
  module.def("triplet_backward", triplet_backward);
}

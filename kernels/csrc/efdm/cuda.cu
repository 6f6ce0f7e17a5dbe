#include <atomic>
#include <mutex>

#include "cuda/launch.cuh"
#include "efdm/cuda_mix.cuh"
#include "efdm/cuda_rank.cuh"
#include "efdm/matching.h"

namespace resight::efdm {
namespace {

// A word of host memory that a kernel sets on finding a bad permutation. The host reads it without waiting
// for the GPU, and unlike a device-side assertion it leaves the CUDA context usable.
std::atomic<int*> bad_partner_flag{nullptr};

int* allocated_bad_partner_flag() {
  static std::once_flag once;
  std::call_once(once, [] {
    // The first call may come during a graph's capture, which forbids allocation in its default mode.
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    cuda::check(cudaThreadExchangeStreamCaptureMode(&mode));
    int* flag;
    const cudaError_t status =
        cudaHostAlloc(&flag, sizeof *flag, cudaHostAllocPortable | cudaHostAllocMapped);
    cuda::check(cudaThreadExchangeStreamCaptureMode(&mode));
    cuda::check(status);
    *flag = 0;
    bad_partner_flag = flag;
  });
  return bad_partner_flag;
}

// One block. If `partner` is no permutation, every image links to itself with weights of NaN.
__global__ void link_images(Problem problem, int32_t* chooser, Link* links, int* bad_partner) {
  for (int64_t image = threadIdx.x; image < problem.images; image += blockDim.x) chooser[image] = kNobody;
  __syncthreads();
  for (int64_t image = threadIdx.x; image < problem.images; image += blockDim.x) {
    record_choice(problem, image, chooser);
  }
  __syncthreads();
  bool bad = false;
  for (int64_t image = threadIdx.x; image < problem.images; image += blockDim.x)
    bad |= chooser[image] == kNobody;
  bad = __syncthreads_or(bad);
  if (bad && threadIdx.x == 0) *bad_partner = 1;
  const float nan = bit_cast<float>(kFloatNan);
  for (int64_t image = threadIdx.x; image < problem.images; image += blockDim.x) {
    links[image] = bad ? Link{int32_t(image), nan, nan} : link_of(problem, image, chooser);
  }
}

constexpr int kTileSide = 64, kTileThreads = 256;

// (images, length, channels) to (images, channels, length), a square tile for each block.
template <class T>
__global__ void gather_rows(Problem problem, T* rows) {
  __shared__ T tile[kTileSide][kTileSide + 4 / sizeof(T)];  // padded by one bank
  const uint32_t across = ceil_div(problem.channels, kTileSide), down = ceil_div(problem.length, kTileSide);
  const int64_t image = blockIdx.x / across / down;
  const int64_t channel = blockIdx.x % across * kTileSide, position = blockIdx.x / across % down * kTileSide;
  const int channels = min(problem.channels - channel, int64_t{kTileSide});
  const int positions = min(problem.length - position, int64_t{kTileSide});
  const T* from =
      static_cast<const T*>(problem.in) + row_start(problem, image, channel) + position * problem.channels;
  T* to = rows + ranks_start(problem, image, channel) + position;
  constexpr int kStep = kTileThreads / kTileSide;
  const int x = threadIdx.x % kTileSide, top = threadIdx.x / kTileSide;
#pragma unroll
  for (int i = 0; i < kTileSide / kStep; ++i) {
    const int y = top + i * kStep;
    if (y < positions && x < channels) tile[y][x] = from[y * problem.channels + x];
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kTileSide / kStep; ++i) {
    const int y = top + i * kStep;
    if (y < channels && x < positions) to[y * problem.length + x] = tile[x][y];
  }
}

template <class T, class Rank>
void rank_and_mix(const cuda::Launcher& launch, const Problem& problem, const Link* links, void* spill) {
  if (problem.pass == Pass::kForward) {
    const T* rows = static_cast<const T*>(problem.in);
    if (problem.channels_last) {
      T* copy = static_cast<T*>(problem.out);  // free until the mix
      const int64_t tiles = ceil_div(problem.channels, kTileSide) * ceil_div(problem.length, kTileSide);
      launch(gather_rows<T>, problem.images * tiles, kTileThreads, 0, problem, copy);
      rows = copy;
    }
    rank_rows<T, Rank>(launch, problem, rows, static_cast<uint32_t*>(spill));
  }
  mix<T, Rank>(launch, problem, links, static_cast<T*>(spill));
}

}  // namespace

// Links, then the inverse of `partner`, then a word for each value if rows may not fit in shared memory.
int64_t gpu_workspace_bytes(int64_t images, int64_t channels, int64_t length) {
  const int64_t spilled = length > kAlwaysWholeLength ? images * channels * length : 0;
  return images * (sizeof(Link) + sizeof(int32_t)) + spilled * sizeof(uint32_t);
}

void check_partners() {
  int* flag = bad_partner_flag;
  if (flag && __atomic_exchange_n(flag, 0, __ATOMIC_RELAXED)) {
    throw std::invalid_argument(
        "partner must be a permutation of the batch, but an earlier efdm_mix on the GPU was given one that "
        "is "
        "not, and filled its result with NaN");
  }
}

void run(const Problem& problem, Gpu gpu, void* workspace) {
  check_partners();
  if (problem.images == 0) return;
  const cuda::Launcher launch(gpu);
  Link* links = static_cast<Link*>(workspace);
  int32_t* chooser = reinterpret_cast<int32_t*>(links + problem.images);
  launch(link_images, 1, 256, 0, problem, chooser, links, allocated_bad_partner_flag());
  if (problem.size() == 0) return;
  with_type(problem.dtype, [&](auto type) {
    using T = decltype(type);
    const auto typed = problem.short_ranks() ? rank_and_mix<T, uint16_t> : rank_and_mix<T, uint32_t>;
    typed(launch, problem, links, chooser + problem.images);
  });
}

}  // namespace resight::efdm

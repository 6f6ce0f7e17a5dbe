// Mixing on the GPU. A block lays the source's values out in rank order in shared memory, then streams its
// own values past them. All global accesses are sequential.
#pragma once

#include <algorithm>

#include "cuda/launch.cuh"
#include "efdm/matching.h"

namespace resight::efdm {

constexpr int kMaxMixThreads = 1024;
constexpr int kPackBytes = 16;

// One block for each row. kPack > 1 needs contiguous rows. `spill` replaces shared memory if kSpill.
template <class T, class Rank, int kPack, bool kSpill>
__global__ void __launch_bounds__(kMaxMixThreads) mix_rows(Problem problem, const Link* links, T* spill) {
  using Values = cuda::Pack<T, kPack>;
  using Ranks = cuda::Pack<Rank, kPack>;
  extern __shared__ uint4 shared[];
  const uint32_t length = problem.length;
  T* sorted = kSpill ? spill + blockIdx.x * problem.length : reinterpret_cast<T*>(shared);
  // Each row is read twice, as its own and as a source: neighbouring blocks share a channel to meet in L2.
  // With channels last they share an image instead, and so its cache lines.
  const uint32_t images = problem.images, channels = problem.channels;
  const uint32_t image = problem.channels_last ? blockIdx.x / channels : blockIdx.x % images;
  const uint32_t channel = problem.channels_last ? blockIdx.x % channels : blockIdx.x / images;
  const int64_t step = kPack == 1 && problem.channels_last ? channels : 1;
  const Link link = links[image];

  const T* source = static_cast<const T*>(problem.in) + row_start(problem, link.source, channel);
  const Rank* source_ranks =
      static_cast<const Rank*>(problem.ranks) + ranks_start(problem, link.source, channel);
#pragma unroll 4
  for (uint32_t at = threadIdx.x * kPack; at < length; at += blockDim.x * kPack) {
    const Values values = Values::load(source + at * step);
    const Ranks ranks = Ranks::load(source_ranks + at);
#pragma unroll
    for (int i = 0; i < kPack; ++i) sorted[bounded(ranks.values[i], length)] = values.values[i];
  }
  __syncthreads();

  const T* own = static_cast<const T*>(problem.in) + row_start(problem, image, channel);
  const Rank* own_ranks = static_cast<const Rank*>(problem.ranks) + ranks_start(problem, image, channel);
  T* out = static_cast<T*>(problem.out) + row_start(problem, image, channel);
#pragma unroll 4
  for (uint32_t at = threadIdx.x * kPack; at < length; at += blockDim.x * kPack) {
    Values values = Values::load(own + at * step);
    const Ranks ranks = Ranks::load(own_ranks + at);
#pragma unroll
    for (int i = 0; i < kPack; ++i) {
      values.values[i] = blend(link, values.values[i], sorted[bounded(ranks.values[i], length)]);
    }
    values.store(out + at * step);
  }
}

// With channels last, one block takes a band of `packs` × kPackBytes of neighbouring channels.
template <class T>
__global__ void __launch_bounds__(kMaxMixThreads) mix_bands(Problem problem, const Link* links, int packs) {
  constexpr int kPack = kPackBytes / sizeof(T);
  using Values = cuda::Pack<T, kPack>;
  extern __shared__ uint4 shared[];
  const uint32_t length = problem.length, bands = uint32_t(problem.channels) / (packs * kPack);
  const uint32_t pack = threadIdx.x % packs, first = threadIdx.x / packs, stride = blockDim.x / packs;
  const uint32_t image = blockIdx.x / bands, channel = (blockIdx.x % bands * packs + pack) * kPack;
  T* sorted = reinterpret_cast<T*>(shared) + pack * kPack * length;  // (kPack, length)
  const uint16_t* ranks = static_cast<const uint16_t*>(problem.ranks);
  const Link link = links[image];

  const T* source = static_cast<const T*>(problem.in) + row_start(problem, link.source, channel);
  const uint16_t* source_ranks = ranks + ranks_start(problem, link.source, channel);
#pragma unroll 2
  for (uint32_t at = first; at < length; at += stride) {
    const Values values = Values::load(source + at * problem.channels);
#pragma unroll
    for (int i = 0; i < kPack; ++i) {
      sorted[i * length + bounded(__ldg(source_ranks + i * length + at), length)] = values.values[i];
    }
  }
  __syncthreads();

  const T* own = static_cast<const T*>(problem.in) + row_start(problem, image, channel);
  const uint16_t* own_ranks = ranks + ranks_start(problem, image, channel);
  T* out = static_cast<T*>(problem.out) + row_start(problem, image, channel);
#pragma unroll 2
  for (uint32_t at = first; at < length; at += stride) {
    Values values = Values::load(own + at * problem.channels);
#pragma unroll
    for (int i = 0; i < kPack; ++i) {
      const T matched = sorted[i * length + bounded(__ldg(own_ranks + i * length + at), length)];
      values.values[i] = blend(link, values.values[i], matched);
    }
    values.store(out + at * problem.channels);
  }
}

inline int mix_threads(int64_t loads) {
  constexpr int kLoadsPerThread = 4;
  return std::min<int64_t>(ceil_div(loads, kLoadsPerThread * cuda::kWarp) * cuda::kWarp, kMaxMixThreads);
}

// `spill` has room for every value if a row does not fit in shared memory.
template <class T, class Rank>
void mix(const cuda::Launcher& launch, const Problem& problem, const Link* links, T* spill) {
  constexpr int kPack = kPackBytes / sizeof(T);
  const int64_t rows = problem.images * problem.channels, row_bytes = problem.length * sizeof(T);
  const int max_bytes = launch.max_shared_bytes();
  if constexpr (sizeof(Rank) == 2) {
    const bool aligned = cuda::aligned(problem.in, kPackBytes) && cuda::aligned(problem.out, kPackBytes) &&
                         cuda::aligned(problem.ranks, kPackBytes);
    if (aligned && problem.channels_last) {
      for (int packs = 2; packs >= 1; packs /= 2) {
        const int band = packs * kPack;
        if (problem.channels % band != 0 || band * row_bytes > max_bytes) continue;
        return launch(mix_bands<T>, rows / band, mix_threads(problem.length * packs), band * row_bytes,
                      problem, links, packs);
      }
    }
    if (row_bytes <= max_bytes) {
      const bool packed = aligned && !problem.channels_last && problem.length % kPack == 0;
      return launch(packed ? mix_rows<T, Rank, kPack, false> : mix_rows<T, Rank, 1, false>, rows,
                    mix_threads(packed ? problem.length / kPack : problem.length), row_bytes, problem, links,
                    spill);
    }
  }
  launch(mix_rows<T, Rank, 1, true>, rows, kMaxMixThreads, 0, problem, links, spill);
}

}  // namespace resight::efdm

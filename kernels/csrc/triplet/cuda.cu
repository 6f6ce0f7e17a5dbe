#include "cuda/launch.cuh"
#include "triplet/mining.h"

namespace resight::triplet {
namespace {

using cuda::kAllLanes;
using cuda::kWarp;

constexpr int kTile = 8;  // a warp measures kTile × kTile pairs, its lanes sharing the columns
constexpr int kThreads = 256;
constexpr int kWarps = kThreads / kWarp;
constexpr int kWidePack = 4;

// Sums each of `sums` over the warp, halving what a lane carries at each step.
// Lane n ends with totals 2n and 2n + 1 in sums[0] and sums[1].
template <int kKept = kTile* kTile / 2>
__device__ void sum_over_lanes(float (&sums)[kTile * kTile]) {
  const bool upper = threadIdx.x & (kKept / 2);
#pragma unroll
  for (int i = 0; i < kKept; ++i) {
    const float kept = upper ? sums[i + kKept] : sums[i], sent = upper ? sums[i] : sums[i + kKept];
    sums[i] = kept + __shfl_xor_sync(kAllLanes, sent, kKept / 2);
  }
  if constexpr (kKept > 2) sum_over_lanes<kKept / 2>(sums);
}

// Sums of squared differences: unlike |a|^2 + |b|^2 - 2ab, they stay accurate for close or repeated rows.
// Rows past the end repeat the last one.
template <class T, int kPack>
__device__ void add_squared_differences(const Embeddings& embeddings, int top, int left, int first_column,
                                        int column_step, float (&sums)[kTile * kTile]) {
  using Values = cuda::Pack<T, kPack>;
  const int last = embeddings.count - 1;
  for (int64_t column = first_column * kPack; column < embeddings.width; column += column_step * kPack) {
    const T* values = static_cast<const T*>(embeddings.values) + column;
    Values a[kTile], b[kTile];
#pragma unroll
    for (int i = 0; i < kTile; ++i) {
      a[i] = Values::load(values + min(top + i, last) * embeddings.width);
      b[i] = Values::load(values + min(left + i, last) * embeddings.width);
    }
#pragma unroll
    for (int k = 0; k < kPack; ++k) {
#pragma unroll
      for (int pair = 0; pair < kTile * kTile; ++pair) {
        const float difference = widen(a[pair / kTile].values[k]) - widen(b[pair % kTile].values[k]);
        sums[pair] = fmaf(difference, difference, sums[pair]);
      }
    }
  }
}

// Every thread gets the total, added in a fixed order.
__device__ float sum_over_block(float value) {
  __shared__ float totals[kWarps];
#pragma unroll
  for (int step = kWarp / 2; step > 0; step /= 2) value += __shfl_xor_sync(kAllLanes, value, step);
  if (threadIdx.x % kWarp == 0) totals[threadIdx.x / kWarp] = value;
  __syncthreads();
  float total = 0.0f;
  for (int warp = 0; warp < kWarps; ++warp) total += totals[warp];
  return total;
}

// Replaces each anchor's candidates, in place, with its triplet, and writes the loss.
__device__ void settle_anchors(const Forward& problem) {
  const int count = problem.embeddings.count;
  const auto hardest = [&](int anchor) {  // from L2, where other blocks' atomics landed
    return bit_cast<Hardest>(__ldcg(reinterpret_cast<const ulonglong2*>(problem.triplets + anchor)));
  };
  int valid = 0;
  for (int first = 0; first < count; first += kThreads) {
    valid += __syncthreads_count(first + threadIdx.x < count && hardest(first + threadIdx.x).valid());
  }
  float total = 0.0f;
  for (int anchor = threadIdx.x; anchor < count; anchor += kThreads) {
    Triplet triplet;
    total += settle(hardest(anchor), problem.margin, valid, triplet);
    problem.triplets[anchor] = triplet;
  }
  total = sum_over_block(total);
  if (threadIdx.x == 0) *problem.loss = mean_loss(total, valid);
}

// Distances, mining and loss in one launch. A block takes a square of kSide × kSide tiles on or above the
// diagonal, and the last block to finish settles the anchors. `triplets` starts as zeros.
template <class T, int kPack, int kSide>
__global__ void __launch_bounds__(kThreads) mine_and_settle(Forward problem) {
  constexpr int kSpan = kSide * kTile, kSplits = kWarps / (kSide * kSide);
  __shared__ float squared[kSplits][kSpan][kSpan + 1];
  __shared__ int64_t labels[2][kSpan];
  const int count = problem.embeddings.count, squares = ceil_div(count, kSpan);
  // Counting diagonals with wrap-around visits each unordered pair of row groups once.
  const int group = blockIdx.x % squares;
  const int top = group * kSpan, left = (group + blockIdx.x / squares) % squares * kSpan;

  // The first kSpan threads will each mine a row of the square, the next kSpan a column.
  const bool miner = threadIdx.x < 2 * kSpan, by_column = threadIdx.x >= kSpan;
  const int own = threadIdx.x % kSpan, anchor = (by_column ? left : top) + own;
  const int64_t label = miner && anchor < count ? problem.labels[anchor] : 0;

  const int lane = threadIdx.x % kWarp, warp = threadIdx.x / kWarp;
  const int split = warp % kSplits, row = warp / kSplits / kSide * kTile,
            column = warp / kSplits % kSide * kTile;
  float sums[kTile * kTile] = {};
  add_squared_differences<T, kPack>(problem.embeddings, top + row, left + column, split * kWarp + lane,
                                    kSplits * kWarp, sums);
  sum_over_lanes(sums);
  for (int i = 0; i < 2; ++i) squared[split][row + 2 * lane / kTile][column + 2 * lane % kTile + i] = sums[i];
  if (miner) labels[by_column][own] = label;
  __syncthreads();

  if (miner && anchor < count) {
    Hardest found = {};
#pragma unroll
    for (int i = 0; i < kSpan; ++i) {
      const int other = (by_column ? top : left) + i;
      float distance = 0.0f;
      for (int part = 0; part < kSplits; ++part)
        distance += squared[part][by_column ? i : own][by_column ? own : i];
      if (other < count && other != anchor) {
        found.keep_harder(candidate(labels[!by_column][i] == label, distance, other));
      }
    }
    Hardest* hardest = reinterpret_cast<Hardest*>(problem.triplets) + anchor;
    if (found.positive) atomicMax(&hardest->positive, found.positive);
    if (found.negative) atomicMax(&hardest->negative, found.negative);
    __threadfence();
  }
  __syncthreads();
  unsigned* finished = reinterpret_cast<unsigned*>(problem.triplets + count);  // wraps back to zero
  if (__syncthreads_or(threadIdx.x == 0 && atomicInc(finished, gridDim.x - 1) == gridDim.x - 1)) {
    __threadfence();
    settle_anchors(problem);
  }
}

// A block gathers kThreads × kPack columns of one row's gradient, so no two blocks write the same value.
template <class T, int kPack>
__global__ void __launch_bounds__(kThreads) gather_gradient(Backward problem) {
  using Values = cuda::Pack<T, kPack>;
  __shared__ int others[kThreads], found_by_warp[kWarps];
  __shared__ float weights[kThreads];
  const int count = problem.embeddings.count, row = blockIdx.x % count;
  const int64_t width = problem.embeddings.width;
  const int64_t column = (int64_t{blockIdx.x / count} * kThreads + threadIdx.x) * kPack;
  const T* values = static_cast<const T*>(problem.embeddings.values) + min(column, width - kPack);
  const int lane = threadIdx.x % kWarp, warp = threadIdx.x / kWarp;
  const Values own = Values::load(values + row * width);
  const Triplet own_triplet = problem.triplets[row];
  const float scale = *problem.loss_gradient;

  float sums[kPack] = {};
  for (int first = 0; first < count; first += kThreads) {
    // Listing the coupled rows first lets their loads overlap; one row can be every anchor's negative.
    const int other = first + threadIdx.x;
    const float weight = other < count ? coupling(row, own_triplet, other, problem.triplets[other]) : 0.0f;
    const unsigned coupled = __ballot_sync(kAllLanes, weight != 0.0f);
    if (lane == 0) found_by_warp[warp] = __popc(coupled);
    const int found = __syncthreads_count(weight != 0.0f);
    if (weight != 0.0f) {
      int slot = __popc(coupled & ((1u << lane) - 1));
      for (int earlier = 0; earlier < warp; ++earlier) slot += found_by_warp[earlier];
      others[slot] = other;
      weights[slot] = weight;
    }
    __syncthreads();
#pragma unroll 8
    for (int slot = 0; slot < found; ++slot) {
      const Values theirs = Values::load(values + others[slot] * width);
#pragma unroll
      for (int k = 0; k < kPack; ++k)
        sums[k] += weights[slot] * (widen(own.values[k]) - widen(theirs.values[k]));
    }
  }
  if (column >= width) return;
  Values out;
#pragma unroll
  for (int k = 0; k < kPack; ++k) out.values[k] = narrow<T>(scale * sums[k]);
  out.store(static_cast<T*>(problem.gradient) + row * width + column);
}

template <class T>
bool packs_fit(const void* rows, int64_t width) {
  return width % kWidePack == 0 && cuda::aligned(rows, kWidePack * sizeof(T));
}

template <class T, int kSide>
void launch_forward(const cuda::Launcher& launch, const Forward& problem) {
  const int64_t squares = ceil_div(problem.embeddings.count, kSide * kTile);
  const bool wide = packs_fit<T>(problem.embeddings.values, problem.embeddings.width);
  launch(wide ? mine_and_settle<T, kWidePack, kSide> : mine_and_settle<T, 1, kSide>,
         squares * (squares + 1) / 2, kThreads, 0, problem);
}

}  // namespace

void run(const Forward& problem, Gpu gpu) {
  const cuda::Launcher launch(gpu);
  const int64_t count = problem.embeddings.count;
  launch.clear(problem.triplets, (count + 1) * sizeof(Triplet));
  if (count == 0) return launch.clear(problem.loss, sizeof(float));
  with_type(problem.embeddings.dtype, [&](auto type) {
    using T = decltype(type);
    // Small squares spread a small batch over the GPU; large ones read each row half as often.
    count <= 128 ? launch_forward<T, 1>(launch, problem) : launch_forward<T, 2>(launch, problem);
  });
}

void run(const Backward& problem, Gpu gpu) {
  const Embeddings& embeddings = problem.embeddings;
  if (embeddings.count == 0 || embeddings.width == 0) return;
  const cuda::Launcher launch(gpu);
  with_type(embeddings.dtype, [&](auto type) {
    using T = decltype(type);
    const bool wide =
        packs_fit<T>(embeddings.values, embeddings.width) && packs_fit<T>(problem.gradient, embeddings.width);
    const int64_t blocks = embeddings.count * ceil_div(embeddings.width, kThreads * (wide ? kWidePack : 1));
    launch(wide ? gather_gradient<T, kWidePack> : gather_gradient<T, 1>, blocks, kThreads, 0, problem);
  });
}

}  // namespace resight::triplet

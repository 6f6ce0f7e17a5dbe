// Stable ranks of every row's values on the GPU: one block sorts one row in shared memory.
//
// The sort moves single words, 16 bits of key above 16 bits of position, in passes of four bits. A float32
// takes two rounds, the low half of its key first. A row too long for a block is ranked in pieces.
#pragma once

#include <algorithm>

#include "cuda/launch.cuh"
#include "efdm/matching.h"

namespace resight::efdm {

constexpr int kMaxRankThreads = 512;
constexpr int kMaxItems = 25;     // for each thread
constexpr int kCounterWords = 8;  // for each thread: 16 digits, with d and d + 8 in the halves of one word

// Shared memory of a block whose threads each hold `items` values.
struct RankMemory {
  static constexpr int bytes(int threads, int items, bool two_rounds) {
    return 4 * (cuda::kWarp + threads * kCounterWords) + threads * items * (two_rounds ? 6 : 4);
  }

  __device__ RankMemory(uint32_t* base, int items)
      : warp_totals(base),
        counters(warp_totals + cuda::kWarp),
        words(counters + blockDim.x * kCounterWords),
        high_keys(reinterpret_cast<uint16_t*>(words + blockDim.x * items)) {}

  uint32_t* warp_totals;
  uint32_t* counters;  // (kCounterWords, threads), so that a thread's own never share a bank with another's
  uint32_t* words;
  uint16_t* high_keys;  // by position
};

// Rows up to this length fit in one block on every GPU.
constexpr int kAlwaysWholeLength = 256 * kMaxItems;
static_assert(RankMemory::bytes(256, kMaxItems, true) <= cuda::kDefaultSharedBytes);

// Turns each (digit, thread) count into the number of words that go before that thread's first such digit.
__device__ inline void counts_to_places(const RankMemory& memory) {
  using Counters = cuda::Pack<uint32_t, 4>;
  const int lane = threadIdx.x % cuda::kWarp, warp = threadIdx.x / cuda::kWarp;
  uint32_t* mine = memory.counters + threadIdx.x * kCounterWords;
  Counters packs[] = {Counters::load(mine), Counters::load(mine + 4)};
  uint32_t sum = 0;
#pragma unroll
  for (int i = 0; i < kCounterWords; ++i) {
    const uint32_t count = packs[i / 4].values[i % 4];
    packs[i / 4].values[i % 4] = sum;
    sum += count;
  }
  uint32_t through_me = sum;
#pragma unroll
  for (int step = 1; step < cuda::kWarp; step *= 2) {
    const uint32_t below = __shfl_up_sync(cuda::kAllLanes, through_me, step);
    if (lane >= step) through_me += below;
  }
  if (lane == cuda::kWarp - 1) memory.warp_totals[warp] = through_me;
  __syncthreads();
  uint32_t before = through_me - sum;
#pragma unroll 1
  for (int other = 0; other < blockDim.x / cuda::kWarp; ++other) {
    const uint32_t total = memory.warp_totals[other];
    before += (total << 16) + (other < warp ? total : 0);  // all of digits 0 to 7 precede 8 to 15
  }
#pragma unroll
  for (int i = 0; i < kCounterWords; ++i) packs[i / 4].values[i % 4] += before;
  packs[0].store(mine);
  packs[1].store(mine + 4);
}

// Where each of this thread's words goes in a stable sort by the four bits from `shift` up.
template <int kItems>
__device__ void place_by_digit(const RankMemory& memory, const uint32_t (&words)[kItems], int shift,
                               uint32_t (&places)[kItems]) {
  uint32_t* column = memory.counters + threadIdx.x;
#pragma unroll
  for (int i = 0; i < kCounterWords; ++i) column[i * blockDim.x] = 0;
  uint16_t* counters[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const uint32_t digit = words[i] >> shift;
    counters[i] = reinterpret_cast<uint16_t*>(column + (digit & 7) * blockDim.x) + (digit >> 3 & 1);
    places[i] = (*counters[i])++;
  }
  __syncthreads();
  counts_to_places(memory);
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kItems; ++i) places[i] += *counters[i];
}

// How rows are cut so that each piece fits in a block. Usually a row is one piece.
struct Pieces {
  int64_t row_length;
  int length, per_row;

  __device__ int index() const { return blockIdx.x % per_row; }
  __device__ int64_t row_offset() const { return blockIdx.x / per_row * row_length; }
  __device__ int64_t offset(int piece) const { return row_offset() + int64_t{piece} * length; }
  __device__ int size(int piece) const { return min(int64_t{length}, row_length - int64_t{piece} * length); }
};

// Padding has the greatest key and the last positions, so a stable sort leaves it at the end.
template <int kItems, class T>
__device__ void load_words(const RankMemory& memory, const T* values, int size) {
  T loaded[kItems];
#pragma unroll
  for (int i = 0; i < kItems; ++i) loaded[i] = values[min(i * int(blockDim.x) + int(threadIdx.x), size - 1)];
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const int position = i * blockDim.x + threadIdx.x;
    const uint32_t key = position < size ? sort_key(loaded[i]) : ~0u;
    memory.words[position] = key << 16 | position;
    if (sizeof(T) == 4) memory.high_keys[position] = key >> 16;
  }
}

// kItems is odd, so that threads reading their runs of words hit different banks.
// The element type is a run-time argument because it touches only the load, and builds take a third as long.
template <int kItems>
__global__ void __launch_bounds__(kMaxRankThreads)
    rank_pieces(const void* values, Dtype dtype, Pieces pieces, void* ranks, bool short_ranks) {
  extern __shared__ uint4 shared[];
  const RankMemory memory(reinterpret_cast<uint32_t*>(shared), kItems);
  const int64_t offset = pieces.offset(pieces.index());
  const int size = pieces.size(pieces.index());
  if (dtype == Dtype::kFloat32) load_words<kItems>(memory, static_cast<const float*>(values) + offset, size);
  if (dtype == Dtype::kFloat16) load_words<kItems>(memory, static_cast<const Half*>(values) + offset, size);
  if (dtype == Dtype::kBFloat16)
    load_words<kItems>(memory, static_cast<const BFloat16*>(values) + offset, size);

  const int last_pass = dtype == Dtype::kFloat32 ? 7 : 3;
  uint32_t words[kItems], places[kItems];
  for (int pass = 0;; ++pass) {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kItems; ++i) words[i] = memory.words[threadIdx.x * kItems + i];
    if (pass == 4) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const uint32_t position = words[i] & 0xffffu;
        words[i] = uint32_t{memory.high_keys[position]} << 16 | position;
      }
    }
    place_by_digit(memory, words, 16 + pass % 4 * 4, places);
    if (pass == last_pass) break;
#pragma unroll
    for (int i = 0; i < kItems; ++i) memory.words[places[i]] = words[i];
  }

  // The last places are the ranks. They go through shared memory so that the global stores coalesce.
#pragma unroll
  for (int i = 0; i < kItems; ++i) memory.words[words[i] & 0xffffu] = places[i];
  __syncthreads();
  if (short_ranks) {
    uint16_t* out = static_cast<uint16_t*>(ranks) + offset;
    for (int i = threadIdx.x; i < size; i += blockDim.x) out[i] = memory.words[i];
  } else {
    uint32_t* out = static_cast<uint32_t*>(ranks) + offset;
    for (int i = threadIdx.x; i < size; i += blockDim.x) out[i] = memory.words[i];
  }
}

template <class T, class Rank>
__global__ void sort_piece_keys(const T* values, Pieces pieces, const Rank* ranks, uint32_t* sorted_keys) {
  const int64_t offset = pieces.offset(pieces.index());
  for (int i = threadIdx.x; i < pieces.size(pieces.index()); i += blockDim.x) {
    sorted_keys[offset + ranks[offset + i]] = sort_key(values[offset + i]);
  }
}

// Adds to each rank within a piece the number of values in the row's other pieces that go before it.
template <class Rank>
__global__ void merge_piece_ranks(const uint32_t* sorted_keys, Pieces pieces, Rank* ranks) {
  extern __shared__ uint4 shared[];
  uint32_t* merged = reinterpret_cast<uint32_t*>(shared);  // by rank within the piece
  const int piece = pieces.index(), size = pieces.size(piece);
  const int64_t offset = pieces.offset(piece);
  // In sorted order, a warp's searches follow nearly the same path.
  for (int i = threadIdx.x; i < size; i += blockDim.x) {
    const uint32_t key = sorted_keys[offset + i];
    uint32_t rank = i;
    for (int other = 0; other < pieces.per_row; ++other) {
      if (other == piece) continue;
      const uint32_t* keys = sorted_keys + pieces.offset(other);
      int low = 0, high = pieces.size(other);
      while (low < high) {
        const int middle = (low + high) / 2;
        const bool before = other < piece ? keys[middle] <= key : keys[middle] < key;
        before ? low = middle + 1 : high = middle;
      }
      rank += low;
    }
    merged[i] = rank;
  }
  __syncthreads();
  for (int i = threadIdx.x; i < size; i += blockDim.x) ranks[offset + i] = merged[ranks[offset + i]];
}

struct RankKernel {
  int items;
  void (*function)(const void*, Dtype, Pieces, void*, bool);

  int threads(int length) const { return ceil_div(length, items * cuda::kWarp) * cuda::kWarp; }
  // Scanning the counters costs a thread about as much as six more values.
  int cost(int length) const {
    return threads(length) > kMaxRankThreads ? INT32_MAX : threads(length) * (items + 6);
  }
};

inline RankKernel cheapest_rank_kernel(int length) {
  const RankKernel kernels[] = {{kMaxItems, rank_pieces<kMaxItems>},
                                {19, rank_pieces<19>},
                                {17, rank_pieces<17>},
                                {13, rank_pieces<13>},
                                {7, rank_pieces<7>},
                                {3, rank_pieces<3>}};
  // Beyond this length only the widest kernel is sure to fit in shared memory.
  if (length > kAlwaysWholeLength) return kernels[0];
  return *std::min_element(std::begin(kernels), std::end(kernels),
                           [&](RankKernel a, RankKernel b) { return a.cost(length) < b.cost(length); });
}

// `rows` are contiguous. `sorted_keys` has a word for each value if rows exceed kAlwaysWholeLength.
template <class T, class Rank>
void rank_rows(const cuda::Launcher& launch, const Problem& problem, const T* rows, uint32_t* sorted_keys) {
  constexpr bool kTwoRounds = sizeof(T) == 4;
  int max_threads = kMaxRankThreads;
  while (RankMemory::bytes(max_threads, kMaxItems, kTwoRounds) > launch.max_shared_bytes()) {
    max_threads -= cuda::kWarp;
  }
  const int length = ceil_div(problem.length, ceil_div(problem.length, max_threads * kMaxItems));
  const Pieces pieces{problem.length, length, int(ceil_div(problem.length, length))};
  const int64_t blocks = problem.images * problem.channels * pieces.per_row;
  const RankKernel kernel = cheapest_rank_kernel(length);
  const int threads = kernel.threads(length);
  Rank* ranks = static_cast<Rank*>(problem.ranks);
  launch(kernel.function, blocks, threads, RankMemory::bytes(threads, kernel.items, kTwoRounds), rows,
         problem.dtype, pieces, ranks, problem.short_ranks());
  if (pieces.per_row == 1) return;
  launch(sort_piece_keys<T, Rank>, blocks, kMaxRankThreads, 0, rows, pieces, ranks, sorted_keys);
  launch(merge_piece_ranks<Rank>, blocks, kMaxRankThreads, length * sizeof(uint32_t), sorted_keys, pieces,
         ranks);
}

}  // namespace resight::efdm

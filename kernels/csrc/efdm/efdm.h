// EFDMix: blends each value with the value of equal rank in the same channel of another image.
//
// The forward pass ranks every row, then mixes. The backward pass mixes gradients by the same ranks.
#pragma once

#include <cstdint>

#include "scalar.h"
#include "target.h"

namespace resight::efdm {

enum class Pass { kForward, kBackward };

constexpr int64_t kMaxShortRankLength = 65536;

struct Problem {
  Pass pass;
  Dtype dtype;
  int64_t images, channels, length;  // a row is one channel of one image
  bool channels_last;                // of `in` and `out`: (images, length, channels)
  const void* in;                    // features, or the gradient of the output
  const int64_t* partner;            // (images)
  const float* weight;               // (images)
  void* out;
  void* ranks;  // (images, channels, length) in either layout; the forward pass writes them

  RESIGHT_INLINE int64_t size() const { return images * channels * length; }
  // Ranks are uint16 if so, otherwise uint32.
  RESIGHT_INLINE bool short_ranks() const { return length <= kMaxShortRankLength; }
};

// Throws std::invalid_argument unless `partner` is a permutation.
void run(const Problem& problem, Cpu cpu);

// If `partner` is no permutation, `out` is all NaN and the next call, or `check_partners`, throws.
void run(const Problem& problem, Gpu gpu, void* workspace);
int64_t gpu_workspace_bytes(int64_t images, int64_t channels, int64_t length);
void check_partners();

}  // namespace resight::efdm

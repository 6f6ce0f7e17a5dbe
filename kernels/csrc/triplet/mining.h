// The arithmetic of the triplet loss that both devices share: mining, the hinge, and the gradient's terms.
#pragma once

#include <cmath>

#include "triplet/triplet.h"

namespace resight::triplet {

constexpr float kMinSquaredDistance = 1e-12f;

// A candidate packs its hardness above its index, so that the hardest is the greatest integer and mining is
// a maximum, which gives the same answer in any order. Ties go to the lowest index. NaN is hardest of all,
// so that it reaches the loss. Zero means that there is no candidate.
using Candidate = unsigned long long;

struct alignas(16) Hardest {
  Candidate positive, negative;

  RESIGHT_INLINE void keep_harder(Hardest other) {
    positive = other.positive > positive ? other.positive : positive;
    negative = other.negative > negative ? other.negative : negative;
  }

  RESIGHT_INLINE bool valid() const { return positive != 0 && negative != 0; }
};

RESIGHT_INLINE Hardest candidate(bool same_label, float squared_distance, int64_t index) {
  const uint32_t bits = bit_cast<uint32_t>(squared_distance);
  const uint32_t hardness = squared_distance != squared_distance ? ~0u
                            : same_label                         ? bits
                                                                 : kFloatInfinity - bits;
  const Candidate packed = Candidate{hardness} << 32 | ~uint32_t(index);
  return {same_label ? packed : 0, same_label ? 0 : packed};
}

struct Choice {
  int32_t index;
  float distance;
  float slope;  // 1 / distance, or zero if the distance was clamped
};

RESIGHT_INLINE Choice unpack(Candidate packed, bool same_label) {
  const uint32_t hardness = packed >> 32;
  const float squared = bit_cast<float>(hardness == ~0u ? kFloatNan
                                        : same_label    ? hardness
                                                        : kFloatInfinity - hardness);
  const bool clamped = squared < kMinSquaredDistance;
  const float distance = sqrtf(clamped ? kMinSquaredDistance : squared);
  return {int32_t(~uint32_t(packed)), distance, clamped ? 0.0f : 1.0f / distance};
}

// Returns the anchor's loss, which is still to be divided by `valid_anchors`.
RESIGHT_INLINE float settle(Hardest hardest, float margin, int valid_anchors, Triplet& triplet) {
  triplet = {};
  if (!hardest.valid()) return 0.0f;
  const Choice positive = unpack(hardest.positive, true), negative = unpack(hardest.negative, false);
  const float loss = margin + (positive.distance - negative.distance);
  if (loss <= 0.0f) return 0.0f;
  triplet = {positive.index, negative.index, positive.slope / valid_anchors, -negative.slope / valid_anchors};
  // An infinite distance has a slope of zero, but a loss scaler looks for overflow in the gradient.
  if (bit_cast<uint32_t>(loss) >= kFloatInfinity) triplet.pull = bit_cast<float>(kFloatNan);
  return loss;
}

RESIGHT_INLINE float mean_loss(float total, int valid_anchors) {
  return valid_anchors ? total / valid_anchors : 0.0f;
}

// Row i of the gradient is the sum over j, in rising order, of coupling(i, j) * (x[i] - x[j]).
// Saved indices are only compared, never used as addresses.
RESIGHT_INLINE float coupling(int32_t i, Triplet of_i, int32_t j, Triplet of_j) {
  return (of_i.positive == j ? of_i.pull : 0.0f) + (of_i.negative == j ? of_i.push : 0.0f) +
         (of_j.positive == i ? of_j.pull : 0.0f) + (of_j.negative == i ? of_j.push : 0.0f);
}

}  // namespace resight::triplet

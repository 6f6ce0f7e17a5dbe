// The arithmetic of EFDMix that both devices share: the order of values, who mixes with whom, and the blend.
#pragma once

#include "efdm/efdm.h"

namespace resight::efdm {

// The key of ±0 in a type whose keys have as many bits as it has.
template <class T>
constexpr uint32_t kZeroKey = 1u << (8 * sizeof(T) - 1);

template <class T>
RESIGHT_INLINE uint32_t key_of_bits(uint32_t bits, uint32_t infinity) {
  constexpr uint32_t kSign = kZeroKey<T>;
  const uint32_t magnitude = bits & (kSign - 1);
  const uint32_t key = bits & kSign ? kSign - magnitude : kSign + magnitude;
  return magnitude > infinity ? kSign + (kSign - 1) : key;
}

// An unsigned integer that sorts as the value does, with -0 equal to +0, and every NaN equal and last.
RESIGHT_INLINE uint32_t sort_key(float value) {
  return key_of_bits<float>(bit_cast<uint32_t>(value), kFloatInfinity);
}
RESIGHT_INLINE uint32_t sort_key(Half value) { return key_of_bits<Half>(value.bits, 0x7c00u); }
RESIGHT_INLINE uint32_t sort_key(BFloat16 value) {
  return key_of_bits<BFloat16>(value.bits, kFloatInfinity >> 16);
}

// What one image's output is made of.
struct Link {
  int32_t source;  // the image that supplies the matched values
  float own_weight, source_weight;
};

constexpr int32_t kNobody = -1;

// `chooser` starts as all kNobody. Once every image has been through here, `partner` is a permutation
// exactly if no kNobody is left, and `chooser` is then its inverse.
RESIGHT_INLINE void record_choice(const Problem& problem, int64_t image, int32_t* chooser) {
  const int64_t partner = problem.partner[image];
  if (partner >= 0 && partner < problem.images) chooser[partner] = int32_t(image);
}

// An image's gradient passes through whole, as EFDMix defines it, and gains that of the image it was lent to.
RESIGHT_INLINE Link link_of(const Problem& problem, int64_t image, const int32_t* chooser) {
  if (problem.pass == Pass::kForward) {
    return {int32_t(problem.partner[image]), problem.weight[image], 1.0f - problem.weight[image]};
  }
  return {chooser[image], 1.0f, 1.0f - problem.weight[chooser[image]]};
}

template <class T>
RESIGHT_INLINE T blend(Link link, T own, T matched) {
  return narrow<T>(link.own_weight * widen(own) + link.source_weight * widen(matched));
}

// Ranks come back from the caller for the backward pass, so they are not trusted as addresses.
RESIGHT_INLINE uint32_t bounded(uint32_t rank, uint32_t length) { return rank < length ? rank : length - 1; }

// The offset of a row's first value in `in` or `out`.
RESIGHT_INLINE int64_t row_start(const Problem& problem, int64_t image, int64_t channel) {
  return image * problem.channels * problem.length +
         (problem.channels_last ? channel : channel * problem.length);
}

// The offset of a row in `ranks`.
RESIGHT_INLINE int64_t ranks_start(const Problem& problem, int64_t image, int64_t channel) {
  return (image * problem.channels + channel) * problem.length;
}

}  // namespace resight::efdm

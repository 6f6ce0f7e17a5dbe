// Stable ranks of one row's values on the CPU.
#pragma once

#include <algorithm>
#include <utility>

#include "cpu/buffer.h"
#include "efdm/matching.h"

namespace resight::efdm {

template <class T, class Rank>
class RowRanker {
 public:
  explicit RowRanker(uint32_t length) : length_(length), keys_(length), items_(length), spare_(length) {}

  // Zeros, often half of a row that follows a ReLU, are already in order and skip the sort.
  RESIGHT_INLINE void operator()(const T* __restrict row, Rank* __restrict ranks) {
    const uint32_t length = length_;
    uint32_t* __restrict keys = keys_.get();
    uint32_t negatives = 0;
    for (uint32_t i = 0; i < length; ++i) {
      keys[i] = sort_key(row[i]);
      negatives += keys[i] < kZeroKey<T>;
    }
    Item* __restrict items = items_.get();
    uint32_t count = 0;
    for (uint32_t i = 0; i < length; ++i) {
      items[count] = Item{keys[i]} << 32 | i;
      ranks[i] = Rank(negatives + i - count);  // right for a zero; the others are overwritten
      count += keys[i] != kZeroKey<T>;
    }
    radix_rank(count, ranks);
  }

 private:
  using Item = uint64_t;  // key, then position

  static constexpr int kDigitBits = 8;
  static constexpr int kDigits = 1 << kDigitBits;
  static constexpr int kPasses = 8 * sizeof(T) / kDigitBits;

  static RESIGHT_INLINE uint32_t digit(Item item, int pass) {
    return item >> (32 + pass * kDigitBits) & (kDigits - 1);
  }

  // Least significant digit first. The last pass writes each item's place instead of moving it there.
  RESIGHT_INLINE void radix_rank(uint32_t count, Rank* __restrict ranks) {
    Item* from = items_.get();
    Item* to = spare_.get();
    uint32_t places[kPasses][kDigits] = {};
    for (uint32_t i = 0; i < count; ++i) {
      for (int pass = 0; pass < kPasses; ++pass) ++places[pass][digit(from[i], pass)];
    }
    uint32_t totals[kPasses] = {};
    for (int value = 0; value < kDigits; ++value) {
      if (value == kDigits / 2) totals[kPasses - 1] += length_ - count;  // the zeros' places
      for (int pass = 0; pass < kPasses; ++pass)
        totals[pass] += std::exchange(places[pass][value], totals[pass]);
    }
    for (int pass = 0; pass < kPasses - 1; ++pass) {
      for (uint32_t i = 0; i < count; ++i) to[places[pass][digit(from[i], pass)]++] = from[i];
      std::swap(from, to);
    }
    for (uint32_t i = 0; i < count; ++i) {
      ranks[uint32_t(from[i])] = Rank(places[kPasses - 1][digit(from[i], kPasses - 1)]++);
    }
  }

  const uint32_t length_;
  cpu::Buffer<uint32_t> keys_;
  cpu::Buffer<Item> items_, spare_;
};

}  // namespace resight::efdm

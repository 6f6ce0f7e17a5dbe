// Matrix transposition in tiles that compilers turn into vector shuffles.
#pragma once

#include <algorithm>

#include "scalar.h"

namespace resight::cpu {

constexpr int kTileSide = 16;

// Interleaving an array's halves rotates each index left by one bit; four times swaps row and column.
template <class Word>
RESIGHT_INLINE void interleave_halves(const Word* __restrict from, Word* __restrict to) {
  constexpr int kHalf = kTileSide * kTileSide / 2;
  for (int i = 0; i < kHalf; ++i) {
    to[2 * i] = from[i];
    to[2 * i + 1] = from[kHalf + i];
  }
}

template <class T>
RESIGHT_INLINE void transpose_tile(const T* from, int64_t from_stride, T* to, int64_t to_stride) {
  using Word = std::conditional_t<sizeof(T) == 2, uint16_t, uint32_t>;
  alignas(64) Word tile[kTileSide * kTileSide], spare[kTileSide * kTileSide];
  for (int i = 0; i < kTileSide; ++i)
    memcpy(tile + i * kTileSide, from + i * from_stride, kTileSide * sizeof(T));
  for (int twice = 0; twice < 2; ++twice) {
    interleave_halves(tile, spare);
    interleave_halves(spare, tile);
  }
  for (int i = 0; i < kTileSide; ++i) memcpy(to + i * to_stride, tile + i * kTileSide, kTileSide * sizeof(T));
}

// `from` is (rows, columns) and `to` is (columns, rows); strides count elements.
template <class T>
RESIGHT_INLINE void transpose(const T* from, int64_t from_stride, T* to, int64_t to_stride, int64_t rows,
                              int64_t columns) {
  for (int64_t row = 0; row < rows; row += kTileSide) {
    for (int64_t column = 0; column < columns; column += kTileSide) {
      if (row + kTileSide <= rows && column + kTileSide <= columns) {
        transpose_tile(from + row * from_stride + column, from_stride, to + column * to_stride + row,
                       to_stride);
        continue;
      }
      for (int64_t i = row; i < std::min(rows, row + kTileSide); ++i) {
        for (int64_t j = column; j < std::min(columns, column + kTileSide); ++j) {
          to[j * to_stride + i] = from[i * from_stride + j];
        }
      }
    }
  }
}

}  // namespace resight::cpu

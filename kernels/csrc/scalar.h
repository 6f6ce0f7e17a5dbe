// The element types, and their conversion to and from float32, in which all arithmetic is done.
#pragma once

#include <cstdint>
#include <cstring>

// Forced inlining lets a caller's vector instructions reach the code it calls: see cpu/isa.h.
#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define RESIGHT_INLINE __host__ __device__ __forceinline__
#else
#define RESIGHT_INLINE inline __attribute__((always_inline))
#endif

namespace resight {

struct Half {
  uint16_t bits;
};

struct BFloat16 {
  uint16_t bits;
};

enum class Dtype { kFloat32, kFloat16, kBFloat16 };

// Calls `body` with a value of the C++ type that `dtype` names.
template <class Body>
void with_type(Dtype dtype, Body&& body) {
  switch (dtype) {
    case Dtype::kFloat32:
      return body(float{});
    case Dtype::kFloat16:
      return body(Half{});
    case Dtype::kBFloat16:
      return body(BFloat16{});
  }
}

RESIGHT_INLINE constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

template <class To, class From>
RESIGHT_INLINE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

constexpr uint32_t kFloatSign = 0x80000000u;
constexpr uint32_t kFloatInfinity = 0x7f800000u;
constexpr uint32_t kFloatNan = 0x7fc00000u;

// The host's versions select among results and never branch, so that loops over them vectorise.

RESIGHT_INLINE float widen(float value) { return value; }

RESIGHT_INLINE float widen(BFloat16 value) { return bit_cast<float>(uint32_t{value.bits} << 16); }

RESIGHT_INLINE float widen(Half value) {
#ifdef __CUDA_ARCH__
  return __half2float(__ushort_as_half(value.bits));
#else
  const uint32_t magnitude = value.bits & 0x7fffu;
  const uint32_t normal = (magnitude << 13) + ((127 - 15) << 23);
  const uint32_t subnormal = bit_cast<uint32_t>(float(int32_t(magnitude)) * 0x1p-24f);
  uint32_t bits = magnitude < 0x0400u ? subnormal : normal;
  bits |= magnitude >= 0x7c00u ? kFloatInfinity : 0;
  return bit_cast<float>(bits | (value.bits & 0x8000u) << 16);
#endif
}

// Rounds to nearest, ties to even.
template <class T>
RESIGHT_INLINE T narrow(float value) {
  return value;
}

template <>
RESIGHT_INLINE BFloat16 narrow<BFloat16>(float value) {
#ifdef __CUDA_ARCH__
  return {__bfloat16_as_ushort(__float2bfloat16_rn(value))};
#else
  const uint32_t bits = bit_cast<uint32_t>(value);
  const uint32_t rounded = bits + 0x7fffu + (bits >> 16 & 1);
  return {uint16_t((value != value ? kFloatNan : rounded) >> 16)};
#endif
}

template <>
RESIGHT_INLINE Half narrow<Half>(float value) {
#ifdef __CUDA_ARCH__
  return {__half_as_ushort(__float2half_rn(value))};
#else
  const uint32_t bits = bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & ~kFloatSign;
  const uint32_t normal = (magnitude - ((127 - 15) << 23) + 0xfffu + (magnitude >> 13 & 1)) >> 13;
  // The last place of 0.5f is worth 2^-24, as is a subnormal half's, so the addition does the rounding.
  const uint32_t subnormal = bit_cast<uint32_t>(bit_cast<float>(magnitude) + 0.5f) - bit_cast<uint32_t>(0.5f);
  uint32_t half = magnitude < bit_cast<uint32_t>(0x1p-14f) ? subnormal : normal;
  half = magnitude >= bit_cast<uint32_t>(0x1p16f) ? 0x7c00u : half;
  half = magnitude > kFloatInfinity ? 0x7e00u : half;
  return {uint16_t(half | (bits & kFloatSign) >> 16)};
#endif
}

}  // namespace resight

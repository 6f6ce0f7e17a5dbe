// Compiles a function once for each set of vector instructions, and picks among them at run time.
//
// Only the wrappers below carry a target attribute, and the body is inlined into each. Compiling whole files
// with -mavx512f instead would let the linker keep an AVX-512 copy of some shared inline function.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <type_traits>

#define RESIGHT_INLINE_LAMBDA __attribute__((always_inline))

namespace resight::cpu {

enum class Isa { kBaseline, kAvx2, kAvx512 };

// How many floats a vector register holds.
template <int kCount>
using Lanes = std::integral_constant<int, kCount>;

inline Isa best_isa() {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2")) {
    return Isa::kBaseline;
  }
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return avx512 ? Isa::kAvx512 : Isa::kAvx2;
#else
  return Isa::kBaseline;
#endif
}

inline Isa highest_isa_allowed() {
  const char* setting = std::getenv("RESIGHT_KERNELS_ISA");
  const std::string name = setting ? setting : "";
  if (name.empty() || name == "avx512") return Isa::kAvx512;
  if (name == "avx2") return Isa::kAvx2;
  if (name == "baseline") return Isa::kBaseline;
  throw std::invalid_argument("RESIGHT_KERNELS_ISA is '" + name + "'; use baseline, avx2 or avx512");
}

inline Isa active_isa() {
  static const Isa isa = std::min(best_isa(), highest_isa_allowed());
  return isa;
}

inline const char* active_isa_name() {
  const Isa isa = active_isa();
  if (isa != Isa::kBaseline) return isa == Isa::kAvx512 ? "AVX-512" : "AVX2";
#if defined(__x86_64__)
  return "SSE2";
#elif defined(__ARM_NEON)
  return "NEON";
#else
  return "portable C++";
#endif
}

#ifdef __x86_64__
template <class Body>
__attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,avx2,fma,bmi2"))) void run_avx512(Body& body) {
  body(Lanes<16>{});
}

template <class Body>
__attribute__((target("avx2,fma,bmi2"))) void run_avx2(Body& body) {
  body(Lanes<8>{});
}
#endif

// Calls `body(Lanes<N>{})`. It must be a RESIGHT_INLINE_LAMBDA, and its loops in RESIGHT_INLINE functions.
template <class Body>
void vectorised(Body&& body) {
#ifdef __x86_64__
  if (active_isa() == Isa::kAvx512) return run_avx512(body);
  if (active_isa() == Isa::kAvx2) return run_avx2(body);
#endif
  body(Lanes<4>{});
}

}  // namespace resight::cpu

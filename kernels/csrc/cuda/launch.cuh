// What every CUDA launcher needs: errors as exceptions, the right device, and vector-wide memory access.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <stdexcept>
#include <string>

#include "target.h"

namespace resight::cuda {

constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xffffffffu;
constexpr int kDefaultSharedBytes = 48 * 1024;  // what a block gets on any GPU without asking

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report it again
  throw std::runtime_error(std::string("CUDA error: ") + cudaGetErrorString(status));
}

// Makes a GPU current for its own lifetime, and launches kernels on the caller's stream.
class Launcher {
 public:
  explicit Launcher(Gpu gpu) : device_(gpu.device), stream_(static_cast<cudaStream_t>(gpu.stream)) {
    check(cudaGetDevice(&previous_));
    if (previous_ != device_) check(cudaSetDevice(device_));
  }
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  ~Launcher() {
    if (previous_ != device_) cudaSetDevice(previous_);
  }

  // The most dynamic shared memory that a block may ask for.
  int max_shared_bytes() const {
    int bytes;
    check(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device_));
    return bytes;
  }

  void clear(void* memory, size_t bytes) const { check(cudaMemsetAsync(memory, 0, bytes, stream_)); }

  // A kernel that asks for more than kDefaultSharedBytes must have no static shared memory.
  template <class... Parameters, class... Arguments>
  void operator()(void (*kernel)(Parameters...), int64_t blocks, int threads, int shared_bytes,
                  Arguments... arguments) const {
    if (blocks > INT32_MAX) throw std::invalid_argument("the input needs more blocks than a CUDA grid has");
    if (shared_bytes > kDefaultSharedBytes) {
      // Always the maximum, so that two host threads cannot lower each other's limit.
      check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, max_shared_bytes()));
    }
    kernel<<<unsigned(blocks), threads, shared_bytes, stream_>>>(arguments...);
    check(cudaGetLastError());
  }

 private:
  int device_, previous_;
  cudaStream_t stream_;
};

// Neighbouring values that one instruction loads or stores.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount) Pack {
  T values[kCount];

  __device__ static Pack load(const T* from) { return *reinterpret_cast<const Pack*>(from); }
  __device__ void store(T* to) const { *reinterpret_cast<Pack*>(to) = *this; }
};

inline bool aligned(const void* pointer, size_t bytes) {
  return reinterpret_cast<uintptr_t>(pointer) % bytes == 0;
}

}  // namespace resight::cuda

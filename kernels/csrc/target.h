// Where a kernel runs. Each kernel has one overload for each.
#pragma once

namespace resight {

struct Cpu {
  int threads;  // at most this many, the caller's included
};

struct Gpu {
  int device;
  void* stream;  // a cudaStream_t
};

}  // namespace resight

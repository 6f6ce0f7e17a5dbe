// The batch-hard triplet loss: each anchor against its farthest positive and its nearest negative.
#pragma once

#include <cstdint>

#include "scalar.h"
#include "target.h"

namespace resight::triplet {

struct Embeddings {
  Dtype dtype;
  int64_t count, width;
  const void* values;  // (count, width)
};

// All that the backward pass needs to know of one anchor. Its loss has the gradient of
// (pull * |anchor - positive|^2 + push * |anchor - negative|^2) / 2, with pull and push held constant.
struct alignas(16) Triplet {
  int32_t positive, negative;
  float pull, push;  // zero where there is no gradient
};

struct Forward {
  Embeddings embeddings;
  const int64_t* labels;  // (count)
  float margin;
  float* loss;
  Triplet* triplets;  // (count + 1); the last is scratch, and ends as zeros
};

struct Backward {
  Embeddings embeddings;
  const Triplet* triplets;
  const float* loss_gradient;
  void* gradient;  // shaped and typed as the embeddings
};

void run(const Forward& problem, Cpu cpu);
void run(const Forward& problem, Gpu gpu);
void run(const Backward& problem, Cpu cpu);
void run(const Backward& problem, Gpu gpu);

}  // namespace resight::triplet

#include <algorithm>
#include <mutex>
#include <vector>

#include "cpu/buffer.h"
#include "cpu/isa.h"
#include "cpu/threads.h"
#include "triplet/mining.h"

namespace resight::triplet {
namespace {

constexpr int kPanelRows = 4;
constexpr int kSliceWidth = 16;  // floats: the widest vector
constexpr int kPanelsPerTask = 4;

// The embeddings as float32, padded with zeros, in the order that the distance loop reads them:
// (panels, slices, kPanelRows, kSliceWidth).
class Panels {
 public:
  explicit Panels(const Embeddings& embeddings)
      : count(ceil_div(embeddings.count, kPanelRows)),
        slices(ceil_div(embeddings.width, kSliceWidth)),
        values_(count * slices * kPanelRows * kSliceWidth) {}

  RESIGHT_INLINE float* operator[](int64_t panel) const {
    return values_.get() + panel * slices * kPanelRows * kSliceWidth;
  }

  template <class T>
  RESIGHT_INLINE void fill(const Embeddings& embeddings, int64_t panel) {
    for (int64_t row = panel * kPanelRows; row < (panel + 1) * kPanelRows; ++row) {
      const T* __restrict from = static_cast<const T*>(embeddings.values);
      float* __restrict to = (*this)[panel] + row % kPanelRows * kSliceWidth;
      int64_t at = row * embeddings.width;
      const int64_t end = row < embeddings.count ? at + embeddings.width : at;
      for (int64_t slice = 0; slice < slices; ++slice, at += kSliceWidth, to += kPanelRows * kSliceWidth) {
        if (at + kSliceWidth <= end) {
          for (int i = 0; i < kSliceWidth; ++i) to[i] = widen(from[at + i]);
        } else {
          for (int i = 0; i < kSliceWidth; ++i) to[i] = at + i < end ? widen(from[at + i]) : 0.0f;
        }
      }
    }
  }

  const int64_t count, slices;

 private:
  cpu::Buffer<float> values_;
};

template <int kLanes>
struct Floats {
  typedef float Vector __attribute__((vector_size(kLanes * sizeof(float)), may_alias));
};

template <int kLanes>
RESIGHT_INLINE float sum_lanes(const typename Floats<kLanes>::Vector& vector) {
  if constexpr (kLanes == 4) {
    return (vector[0] + vector[2]) + (vector[1] + vector[3]);
  } else {
    typename Floats<kLanes / 2>::Vector halves[2];
    memcpy(halves, &vector, sizeof vector);
    return sum_lanes<kLanes / 2>(halves[0] + halves[1]);
  }
}

// Sums of squared differences: unlike |a|^2 + |b|^2 - 2ab, they stay accurate for close or repeated rows.
template <int kLanes>
RESIGHT_INLINE void squared_distances(const float* a, const float* b, int64_t slices,
                                      float (&out)[kPanelRows][kPanelRows]) {
  using Vector = typename Floats<kLanes>::Vector;
  constexpr int kRowStep = kSliceWidth / kLanes;
  constexpr int kRows = kLanes == 16 ? 4 : 2;  // of `a` at a time: below AVX-512, x86 has only 16 registers
  for (int top = 0; top < kPanelRows; top += kRows) {
    Vector sums[kRows][kPanelRows] = {};
    const Vector* left = reinterpret_cast<const Vector*>(a) + top * kRowStep;
    const Vector* right = reinterpret_cast<const Vector*>(b);
    for (int64_t slice = 0; slice < slices; ++slice) {
      for (int part = 0; part < kRowStep; ++part) {
        for (int j = 0; j < kPanelRows; ++j) {
          for (int i = 0; i < kRows; ++i) {
            const Vector difference = left[i * kRowStep + part] - right[j * kRowStep + part];
            sums[i][j] += difference * difference;
          }
        }
      }
      left += kPanelRows * kRowStep;
      right += kPanelRows * kRowStep;
    }
    for (int i = 0; i < kRows; ++i) {
      for (int j = 0; j < kPanelRows; ++j) out[top + i][j] = sum_lanes<kLanes>(sums[i][j]);
    }
  }
}

// A task pairs a few panels, which stay in cache, with themselves and every later one.
template <int kLanes>
RESIGHT_INLINE void mine(const Forward& problem, const Panels& panels, int64_t task, Hardest* hardest) {
  const int64_t first = task * kPanelsPerTask;
  for (int64_t b = first; b < panels.count; ++b) {
    for (int64_t a = first; a <= std::min(b, first + kPanelsPerTask - 1); ++a) {
      float squared[kPanelRows][kPanelRows];
      squared_distances<kLanes>(panels[a], panels[b], panels.slices, squared);
      for (int64_t j = b * kPanelRows; j < std::min((b + 1) * kPanelRows, problem.embeddings.count); ++j) {
        for (int64_t i = a * kPanelRows; i < std::min((a + 1) * kPanelRows, j); ++i) {
          const bool same_label = problem.labels[i] == problem.labels[j];
          const float distance = squared[i - a * kPanelRows][j - b * kPanelRows];
          hardest[i].keep_harder(candidate(same_label, distance, j));
          hardest[j].keep_harder(candidate(same_label, distance, i));
        }
      }
    }
  }
}

template <class T>
RESIGHT_INLINE void gradient_rows(const Backward& problem, cpu::Tasks& tasks) {
  const int64_t count = problem.embeddings.count, width = problem.embeddings.width;
  const T* values = static_cast<const T*>(problem.embeddings.values);
  const float scale = *problem.loss_gradient;
  const cpu::Buffer<float> buffer(width);
  float* __restrict sums = buffer.get();
  for (int64_t i; tasks.take(i);) {
    const T* own = values + i * width;
    std::fill_n(sums, width, 0.0f);
    for (int64_t j = 0; j < count; ++j) {
      const float weight = coupling(i, problem.triplets[i], j, problem.triplets[j]);
      if (weight == 0.0f) continue;
      const T* other = values + j * width;
      for (int64_t k = 0; k < width; ++k) sums[k] += weight * (widen(own[k]) - widen(other[k]));
    }
    T* out = static_cast<T*>(problem.gradient) + i * width;
    for (int64_t k = 0; k < width; ++k) out[k] = narrow<T>(scale * sums[k]);
  }
}

}  // namespace

void run(const Forward& problem, Cpu cpu) {
  const Embeddings& embeddings = problem.embeddings;
  const int64_t count = embeddings.count, size = count * embeddings.width;
  Panels panels(embeddings);
  with_type(embeddings.dtype, [&](auto type) {
    cpu::share(cpu, panels.count, size / 8, [&](cpu::Tasks& tasks) {
      cpu::vectorised([&](auto) RESIGHT_INLINE_LAMBDA {
        for (int64_t panel; tasks.take(panel);) panels.fill<decltype(type)>(embeddings, panel);
      });
    });
  });

  std::vector<Hardest> hardest(count);
  std::mutex merging;
  cpu::share(cpu, ceil_div(panels.count, kPanelsPerTask), count * size / 128, [&](cpu::Tasks& tasks) {
    std::vector<Hardest> found(count);
    cpu::vectorised([&](auto lanes) RESIGHT_INLINE_LAMBDA {
      for (int64_t task; tasks.take(task);) mine<decltype(lanes)::value>(problem, panels, task, found.data());
    });
    const std::lock_guard lock(merging);
    for (int64_t i = 0; i < count; ++i) hardest[i].keep_harder(found[i]);
  });

  const int valid = std::count_if(hardest.begin(), hardest.end(), [](Hardest one) { return one.valid(); });
  double total = 0.0;
  for (int64_t i = 0; i < count; ++i) total += settle(hardest[i], problem.margin, valid, problem.triplets[i]);
  problem.triplets[count] = {};
  *problem.loss = mean_loss(total, valid);
}

void run(const Backward& problem, Cpu cpu) {
  const Embeddings& embeddings = problem.embeddings;
  with_type(embeddings.dtype, [&](auto type) {
    cpu::share(cpu, embeddings.count, embeddings.count * embeddings.width / 2, [&](cpu::Tasks& tasks) {
      cpu::vectorised([&](auto) RESIGHT_INLINE_LAMBDA { gradient_rows<decltype(type)>(problem, tasks); });
    });
  });
}

}  // namespace resight::triplet

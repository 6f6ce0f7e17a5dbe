#include <stdexcept>
#include <string>
#include <vector>

#include "cpu/buffer.h"
#include "cpu/isa.h"
#include "cpu/threads.h"
#include "cpu/transpose.h"
#include "efdm/cpu_rank.h"
#include "efdm/matching.h"

namespace resight::efdm {
namespace {

std::vector<Link> link_images(const Problem& problem) {
  std::vector<int32_t> chooser(problem.images, kNobody);
  for (int64_t image = 0; image < problem.images; ++image) record_choice(problem, image, chooser.data());
  std::vector<Link> links(problem.images);
  for (int64_t image = 0; image < problem.images; ++image) {
    if (chooser[image] == kNobody) {
      throw std::invalid_argument("partner must be a permutation of 0 to " +
                                  std::to_string(problem.images - 1) + ", but it lacks " +
                                  std::to_string(image));
    }
    links[image] = link_of(problem, image, chooser.data());
  }
  return links;
}

// One task: some neighbouring channels of one image. With channels last, they fill whole cache lines.
template <class T>
struct Band {
  static constexpr int64_t kChannels = cpu::kCacheLineBytes / sizeof(T);

  static int64_t count(const Problem& problem) {
    return problem.images * ceil_div(problem.channels, kChannels);
  }

  Band(const Problem& problem, int64_t task)
      : image(task % problem.images),
        first(task / problem.images * kChannels),
        channels(std::min(kChannels, problem.channels - first)) {}

  int64_t image, first, channels;
};

// Presents a band as contiguous rows, through a copy if channels are last.
template <class T>
class Rows {
 public:
  explicit Rows(const Problem& problem)
      : problem_(problem),
        copy_(problem.channels_last ? std::min(Band<T>::kChannels, problem.channels) * problem.length : 0) {}

  RESIGHT_INLINE const T* read(int64_t image, Band<T> band) {
    const T* in = static_cast<const T*>(problem_.in) + row_start(problem_, image, band.first);
    if (!problem_.channels_last) return in;
    cpu::transpose(in, problem_.channels, copy_.get(), problem_.length, problem_.length, band.channels);
    return copy_.get();
  }

  // Where to put the band's output before `flush`. It may be the memory that `read` returned.
  RESIGHT_INLINE T* output(Band<T> band) { return problem_.channels_last ? copy_.get() : destination(band); }

  RESIGHT_INLINE void flush(Band<T> band) {
    if (!problem_.channels_last) return;
    cpu::transpose(copy_.get(), problem_.length, destination(band), problem_.channels, band.channels,
                   problem_.length);
  }

 private:
  T* destination(Band<T> band) {
    return static_cast<T*>(problem_.out) + row_start(problem_, band.image, band.first);
  }

  const Problem& problem_;
  cpu::Buffer<T> copy_;
};

template <class T, class Rank>
RESIGHT_INLINE void rank_bands(const Problem& problem, cpu::Tasks& tasks) {
  Rows<T> rows(problem);
  RowRanker<T, Rank> rank_row(problem.length);
  for (int64_t task; tasks.take(task);) {
    const Band<T> band(problem, task);
    const T* values = rows.read(band.image, band);
    Rank* ranks = static_cast<Rank*>(problem.ranks) + ranks_start(problem, band.image, band.first);
    for (int64_t at = 0; at < band.channels * problem.length; at += problem.length) {
      rank_row(values + at, ranks + at);
    }
  }
}

template <class T, class Rank>
RESIGHT_INLINE void mix_bands(const Problem& problem, const Link* links, cpu::Tasks& tasks) {
  const uint32_t length = problem.length;
  Rows<T> own_rows(problem), source_rows(problem);
  std::vector<T> sorted(length), matched(length);
  const Rank* ranks = static_cast<const Rank*>(problem.ranks);
  for (int64_t task; tasks.take(task);) {
    const Band<T> band(problem, task);
    const Link link = links[band.image];
    const T* own = own_rows.read(band.image, band);
    const T* source = source_rows.read(link.source, band);
    const Rank* own_ranks = ranks + ranks_start(problem, band.image, band.first);
    const Rank* source_ranks = ranks + ranks_start(problem, link.source, band.first);
    T* out = own_rows.output(band);
    for (int64_t at = 0; at < band.channels * length; at += length) {
      for (int64_t i = 0; i < length; ++i) sorted[bounded(source_ranks[at + i], length)] = source[at + i];
      for (int64_t i = 0; i < length; ++i) matched[i] = sorted[bounded(own_ranks[at + i], length)];
      for (int64_t i = 0; i < length; ++i) out[at + i] = blend(link, own[at + i], matched[i]);
    }
    own_rows.flush(band);
  }
}

template <class T, class Rank>
void rank_and_mix(const Problem& problem, const Link* links, Cpu cpu) {
  constexpr int64_t kRankNanoseconds = 3, kMixNanoseconds = 1;  // for each value
  const int64_t bands = Band<T>::count(problem);
  if (problem.pass == Pass::kForward) {
    cpu::share(cpu, bands, problem.size() * kRankNanoseconds, [&](cpu::Tasks& tasks) {
      cpu::vectorised([&](auto) RESIGHT_INLINE_LAMBDA { rank_bands<T, Rank>(problem, tasks); });
    });
  }
  cpu::share(cpu, bands, problem.size() * kMixNanoseconds, [&](cpu::Tasks& tasks) {
    cpu::vectorised([&](auto) RESIGHT_INLINE_LAMBDA { mix_bands<T, Rank>(problem, links, tasks); });
  });
}

}  // namespace

void run(const Problem& problem, Cpu cpu) {
  const std::vector<Link> links = link_images(problem);
  if (problem.size() == 0) return;
  with_type(problem.dtype, [&](auto type) {
    using T = decltype(type);
    (problem.short_ranks() ? rank_and_mix<T, uint16_t> : rank_and_mix<T, uint32_t>)(problem, links.data(),
                                                                                    cpu);
  });
}

}  // namespace resight::efdm

// Scratch memory that is aligned for any vector and, unlike a std::vector's, not cleared.
#pragma once

#include <cstdint>
#include <new>

namespace resight::cpu {

constexpr int kCacheLineBytes = 64;

template <class T>
class Buffer {
 public:
  explicit Buffer(int64_t count) : data_(static_cast<T*>(operator new(count * sizeof(T), kAlignment))) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { operator delete(data_, kAlignment); }

  T* get() const { return data_; }

 private:
  static constexpr std::align_val_t kAlignment{kCacheLineBytes};
  T* const data_;
};

}  // namespace resight::cpu

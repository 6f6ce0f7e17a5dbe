// Checks on the arrays that come from Python. Past these, a kernel can trust its pointers and sizes.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <algorithm>
#include <initializer_list>
#include <stdexcept>
#include <string>

#include "scalar.h"

namespace resight::bindings {

namespace nb = nanobind;

using Input = nb::ndarray<nb::ro>;
using Output = nb::ndarray<>;
using Code = nb::dlpack::dtype_code;

// An argument with the name that errors call it by. It borrows from the array, and lives for one call.
class Argument {
 public:
  template <class Array>
  Argument(const char* name, const Array& array)
      : name_(name),
        data_(array.data()),
        dtype_(array.dtype()),
        rank_(array.ndim()),
        shape_(array.shape_ptr()),
        strides_(array.stride_ptr()),
        device_type_(array.device_type()),
        device_id_(array.device_id()) {
    // Pinned memory is host memory, whatever DLPack calls it.
    if (device_type_ == nb::device::cuda_host::value) device_type_ = nb::device::cpu::value;
    if (device_type_ != nb::device::cpu::value && !on_gpu()) fail("must be on the CPU or a CUDA device");
  }

  int64_t operator[](int axis) const { return shape_[axis]; }
  bool on_gpu() const { return device_type_ == nb::device::cuda::value; }
  int device_id() const { return device_id_; }

  Dtype float_type() const {
    if (dtype_ == nb::dtype<float>()) return Dtype::kFloat32;
    if (dtype_ == nb::dlpack::dtype{uint8_t(Code::Float), 16, 1}) return Dtype::kFloat16;
    if (dtype_ == nb::dlpack::dtype{uint8_t(Code::Bfloat), 16, 1}) return Dtype::kBFloat16;
    fail_type("float32, float16 or bfloat16");
  }

  const Argument& of_type(nb::dlpack::dtype dtype) const {
    if (dtype_ != dtype) fail_type(describe(dtype));
    return *this;
  }

  // Kernels index along an axis with 32 bits.
  const Argument& of_rank(int rank, const char* axes) const {
    if (rank_ != rank) fail("must have shape " + std::string(axes) + ", not " + describe(shape_, rank_));
    if (std::any_of(shape_, shape_ + rank_, [](int64_t extent) { return extent > kMaxExtent; })) {
      fail("is too large: " + describe(shape_, rank_));
    }
    return *this;
  }

  const Argument& of_shape(std::initializer_list<int64_t> shape) const {
    return of_shape(shape.begin(), shape.size());
  }

  const Argument& beside(const Argument& other) const {
    if (on_gpu() != other.on_gpu() || (on_gpu() && device_id_ != other.device_id_)) {
      fail("must be on " + other.device() + " with " + other.name_ + ", not on " + device());
    }
    return *this;
  }

  const Argument& like(const Argument& other) const {
    return of_type(other.dtype_).of_shape(other.shape_, other.rank_).beside(other);
  }

  bool is_contiguous() const {
    return dense([](int depth) { return depth; });
  }

  const Argument& contiguous() const {
    if (!is_contiguous()) fail("must be contiguous");
    return *this;
  }

  const Argument& channels_last() const {
    static constexpr int kAxes[] = {0, 2, 3, 1};
    if (rank_ != 4 || !dense([](int depth) { return kAxes[depth]; })) fail("must be channels-last");
    return *this;
  }

  const Argument& aligned(size_t bytes) const {
    if (reinterpret_cast<uintptr_t>(data_) % bytes)
      fail("must be aligned to " + std::to_string(bytes) + " bytes");
    return *this;
  }

  const Argument& aligned() const { return aligned(std::max(dtype_.bits / 8, 1)); }

  [[noreturn]] void fail(const std::string& complaint) const {
    throw std::invalid_argument(name_ + (" " + complaint));
  }

  static constexpr int64_t kMaxExtent = 1 << 30;

 private:
  const Argument& of_shape(const int64_t* shape, int rank) const {
    if (!std::equal(shape, shape + rank, shape_, shape_ + rank_)) {
      fail("must have shape " + describe(shape, rank) + ", not " + describe(shape_, rank_));
    }
    return *this;
  }

  // Whether memory holds the axes with no gaps, `axis_at(0)` outermost.
  template <class AxisAt>
  bool dense(AxisAt axis_at) const {
    if (std::count(shape_, shape_ + rank_, 0)) return true;
    int64_t stride = 1;
    for (int i = rank_ - 1; i >= 0; --i) {
      const int axis = axis_at(i);
      if (shape_[axis] != 1 && strides_[axis] != stride) return false;
      stride *= shape_[axis];
    }
    return true;
  }

  [[noreturn]] void fail_type(const std::string& wanted) const {
    throw nb::type_error((name_ + (" must be " + wanted + ", not " + describe(dtype_))).c_str());
  }

  std::string device() const { return on_gpu() ? "cuda:" + std::to_string(device_id_) : "cpu"; }

  static std::string describe(const int64_t* shape, int rank) {
    std::string text = "(";
    for (int i = 0; i < rank; ++i) text += (i ? ", " : "") + std::to_string(shape[i]);
    return text + (rank == 1 ? ",)" : ")");
  }

  static std::string describe(nb::dlpack::dtype dtype) {
    const std::string bits = std::to_string(dtype.bits);
    switch (Code(dtype.code)) {
      case Code::Int:
        return "int" + bits;
      case Code::UInt:
        return "uint" + bits;
      case Code::Float:
        return "float" + bits;
      case Code::Bfloat:
        return "bfloat" + bits;
      case Code::Complex:
        return "complex" + bits;
      case Code::Bool:
        return "bool";
      default:
        return "another type of " + bits + " bits";
    }
  }

  const char* name_;
  const void* data_;
  nb::dlpack::dtype dtype_;
  int rank_;
  const int64_t *shape_, *strides_;
  int device_type_, device_id_;
};

}  // namespace resight::bindings

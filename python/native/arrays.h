// Reads Python's arrays, and `tenon.Tensor`s, as the API's tensors.
#pragma once

#include <array>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <string>

#include "python/native/dlpack.h"

namespace tenon::python {

namespace nb = nanobind;

// What `tenon.arrays.classify` says of a class of arrays.
struct ArrayKind {
  nb::handle type;
  bool isDirect = false;
  const DlExchange* exchange = nullptr;
  nb::handle tracksGradients = {};  // null, or says whether an array that requires them must go through its framework
  nb::handle noteWrite = {};        // null, or takes a tuple of arrays that are written
};

// Keeps an array's memory and description alive during a call.
class Borrowed {
 public:
  // False if the array must first go through Python.
  bool read(nb::handle value, bool isWritten, tenon_tensor& tensor);
  // Appends all that decides the types and shapes of a call's outputs.
  void describe(const tenon_tensor& tensor, std::string& key) const;
  void noteWrite() const;

 private:
  bool readArray(bool isWritten, tenon_tensor& tensor);

  const ArrayKind* kind_ = nullptr;
  nb::object array_;
  nb::ndarray<nb::ro> imported_;
  nb::object format_;
  int64_t bytes_ = 0;
  std::array<int64_t, TENON_MAX_SHAPE> shape_;
};

const DlExchange* exchangeIn(nb::handle capsule);

template <class Value>
void appendBytes(std::string& key, const Value& value) {
  key.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace tenon::python

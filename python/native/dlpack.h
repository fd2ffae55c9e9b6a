// The layouts of DLPack 1's tensor, and of the table through which a framework lends its arrays without a capsule each.
#pragma once

#include <tenon/tenon.h>

namespace tenon::python {

struct DlTensor {
  void* data;
  tenon_device device;
  int32_t ndim;
  tenon_dtype dtype;
  const int64_t* shape;
  const int64_t* strides;
  uint64_t byteOffset;
};

// What `__dlpack_c_exchange_api__` holds. A function gives 0, or else has set a Python error.
struct DlExchange {
  uint32_t major;
  uint32_t minor;
  const DlExchange* older;
  void* allocate;
  void* share;
  void* adopt;
  int (*borrow)(void* object, DlTensor* tensor);
  int (*currentStream)(int32_t deviceType, int32_t device, void** stream);
};

}  // namespace tenon::python

// The references of the products, with their operands in order.
#pragma once

#include "tools/reference/reference.h"

namespace tenon {

inline Comparison checkMulMat(const HostTensor& w, const HostTensor& x, const HostTensor& y) {
  return builtinReference("mul_mat").check({{"w", w}, {"x", x}, {"y", y}});
}

inline Comparison checkMulMatAdd(const HostTensor& w, const HostTensor& x, const HostTensor& before,
                                 const HostTensor& y) {
  return builtinReference("mul_mat_add").check({{"w", w}, {"x", x}, {nameBefore("y"), before}, {"y", y}});
}

inline Comparison checkMulMatBias(const HostTensor& w, const HostTensor& x, const HostTensor& bias,
                                  const HostTensor& y) {
  return builtinReference("mul_mat_bias").check({{"w", w}, {"x", x}, {"bias", bias}, {"y", y}});
}

inline Comparison checkMulMatSwiglu(const HostTensor& gate, const HostTensor& up, const HostTensor& x,
                                    const HostTensor& y) {
  return builtinReference("mul_mat_swiglu").check({{"gate", gate}, {"up", up}, {"x", x}, {"y", y}});
}

inline Comparison checkMulMatId(const HostTensor& w, const HostTensor& x, const HostTensor& ids, const HostTensor& y) {
  return builtinReference("mul_mat_id").check({{"w", w}, {"x", x}, {"ids", ids}, {"y", y}});
}

}  // namespace tenon

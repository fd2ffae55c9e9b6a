// ggml gives ops new meanings through parameters and sources that were zero before. So whatever reads a node lists
// those that it understands, and takes no node that sets another.
#pragma once

#include "integrations/ggml/request.h"

namespace tenon::ggml {

struct Understood {
  std::vector<size_t> sources;
  std::vector<size_t> parameters = {};
};

// Throws Inexpressible.
void expectOnly(const Tensor& node, const Understood& understood);

// ggml's `ggml_prec`. A flag names the narrowest type that may be used, and the widest type has the lowest number.
enum class Precision : int32_t { Any = 0, F32 = 10, Bf16 = 15, F16 = 20, Q8 = 30, Q4 = 40 };

// The flag in that parameter. Throws Inexpressible if it is none of these.
Precision precisionAt(const Tensor& node, size_t parameter);

// The parameters of MUL_MAT and MUL_MAT_ID.
inline constexpr size_t kSumPrecision = 0;
inline constexpr size_t kProductHint = 1;
inline constexpr size_t kActivationPrecision = 3;

}  // namespace tenon::ggml

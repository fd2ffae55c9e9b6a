// The kinds of operands that `tenon.mma` and `tenon.wgmma` multiply.
#pragma once

#include <mlir/IR/Types.h>

#include "contracts/element.h"

namespace tenon::ir {

// A step along K is this many bytes of each row of A and column of B.
inline constexpr int kStepBytes = 32;

struct ProductKind {
  std::array<Element, 2> inputs;  // A and B may each have either
  std::array<std::string_view, 2> inputsInPtx;
  Element sums;
  std::string_view sumsInPtx;
  const char* mmaArchitectures;
  std::string_view wgmmaModifiers;  // that neither negate nor transpose
  int wgmmaColumnStep;              // from 32 columns on; below, it is 8
  // How many bits `wgmma` keeps below the leading one of a step's largest term, if that is fewer than the sums have.
  int wgmmaFractionBits = 0;

  int depth() const { return kStepBytes / sizeOf(inputs[0]); }
  bool takes(Element input) const { return input == inputs[0] || input == inputs[1]; }
  bool takesColumns(int64_t count) const { return count <= 256 && count % (count > 32 ? wgmmaColumnStep : 8) == 0; }
  // As `f32.e4m3.e5m2`.
  std::string typesInPtx(Element a, Element b) const;
};

inline constexpr auto kProductKinds = std::to_array<ProductKind>({
    {{Element::F16, Element::F16}, {"f16", "f16"}, Element::F32, "f32", "", ", 1, 1, 0", 8},
    {{Element::BF16, Element::BF16}, {"bf16", "bf16"}, Element::F32, "f32", "", ", 1, 1, 0", 8},
    {{Element::I8, Element::U8}, {"s8", "u8"}, Element::I32, "s32", "", "", 16},
    {{Element::E4M3, Element::E5M2}, {"e4m3", "e5m2"}, Element::F32, "f32", "arch >= 89", ", 1, 1", 8, 13},
});

// That of f16 if none takes the element.
const ProductKind& productKindOf(Element input);

// Of a scalar or a vector. It is `Element::F32` for a type that is no input of a product.
Element productInputOf(mlir::Type type, bool isUnsigned = false);

}  // namespace tenon::ir

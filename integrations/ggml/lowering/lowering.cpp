// Finds the lowering of a node. Whether a size, a type or an alignment can run is left to the dispatcher.
#include "integrations/ggml/lowering/lowering.h"

#include "integrations/ggml/lowering/attention.h"
#include "integrations/ggml/lowering/tables.h"

namespace tenon::ggml {
namespace {

const Lowering& loweringOf(Node node) {
  static const Lowerings kLowerings = [] {
    const Understood rotation{{0, 1, 2}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}};
    Lowerings all{{"FLASH_ATTN_EXT", {{{0, 1, 2, 3, 4, 5}, {0, 1, 2, 3, 4}}, flashAttention}},
                  {"ROPE", {rotation, rope}},
                  {"ROPE_BACK", {rotation, rope}}};
    for (const auto family :
         {formulaLowerings, moveLowerings, productLowerings, recurrentLowerings, rowLowerings, sparseLowerings})
      all.merge(family());
    return all;
  }();
  const auto found = kLowerings.find(node.op);
  if (found == kLowerings.end()) throw Inexpressible("Tenon has no op for " + std::string(node.op));
  expectOnly(node, found->second.understood);
  return found->second;
}

}  // namespace

Requests lower(const Tensor& node) { return loweringOf(node).lower(node); }

void expectUnderstood(const Tensor& node) { loweringOf(node); }

}  // namespace tenon::ggml

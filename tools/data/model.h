// Which tensors of a GGUF model take part in matrix products, from its headers alone.
#pragma once

#include "tools/data/gguf.h"

namespace tenon {

struct Model {
  enum class Role : uint8_t {
    Matrix,      // [N, K]
    TiedOutput,  // the token embedding of a model that has no output matrix of its own
    Experts,     // [E, N, K], of which each token takes a few
    Heads,       // [H, N, K], of which each token takes all
  };
  struct Weights {
    GgufTensor tensor;
    Role role;
    int64_t slices;  // E or H, or else 1
    int64_t n;
    int64_t k;
  };

  std::vector<std::string> parts = {};  // the files, in order
  std::vector<Weights> weights = {};
  // Those with several axes that are looked up, convolved or applied to each element. Vectors are in neither list.
  std::vector<GgufTensor> others = {};
  std::optional<int64_t> expertsUsed = {};  // by each token
};

// Roles follow llama.cpp's names, and a matrix of any other name counts as a product's. Of a split model, `path` is any
// part; the rest must lie beside it.
Model readModel(const std::string& path);

// From the file, or else from another part of its model.
HostTensor readModelTensor(const std::string& path, std::string_view name);

}  // namespace tenon

// A model's matrix products as requests of an op, for `place` and `precompile`.
#pragma once

#include "tools/cli/request/job.h"
#include "tools/data/model.h"

namespace tenon::cli {

// The tensors of a model that make the same request.
struct Product {
  Model::Weights weights;  // the first of them
  std::vector<std::string> names = {};
  int64_t bytes = 0;      // of all, as stored; 0 for an unknown type
  std::string type = {};  // as the op gets it: packed, if that was asked for and exists
  int64_t picks = 0;      // of experts, by each token
  Job* job = nullptr;     // null if the op does not know the type

  // `q4_K_packed 4096x4096`
  std::string describeWeights() const;
  // Makes its job the request for that many tokens.
  std::vector<Argument> request(int64_t tokens) const;
  // Why that request is refused, on one line.
  std::string describeRefusal(int64_t tokens) const;
};

class Products {
 public:
  // Of `modelFile`, and of `routesFile` or else the op; experts go to mul_mat_id. `sources` must outlive it.
  Products(const Options& given, Sources& sources, Device device);

  const Model& model() const { return model_; }
  const std::vector<Product>& all() const { return products_; }

 private:
  Model model_;
  std::map<std::pair<std::string, Model::Role>, Job> jobs_;  // by type, and by the role's kind of request
  std::vector<Product> products_;
};

// Names with their layers' numbers folded: `blk.*.attn_q.weight (32), output.weight`.
std::string foldNames(const std::vector<std::string>& names);

}  // namespace tenon::cli

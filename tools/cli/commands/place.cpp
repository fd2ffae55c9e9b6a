// `tenon place`
#include <llvm/Support/MathExtras.h>

#include "tools/cli/commands/commands.h"
#include "tools/cli/request/model_products.h"
#include "tools/cli/timing/timing_run.h"

namespace tenon::cli {
namespace {

using Role = Model::Role;

struct Share {
  int64_t tensors = 0;
  int64_t bytes = 0;

  void add(const Product& product) {
    tensors += std::ssize(product.names);
    bytes += product.bytes;
  }
  std::string describe() const { return concat(tensors, tensors == 1 ? " tensor, " : " tensors, ", spellBytes(bytes)); }
  llvm::json::Object toJson() const { return llvm::json::Object{{"tensors", tensors}, {"bytes", bytes}}; }
};

struct Total {
  Share placed;
  Share refused;
  std::map<std::string, Share> routes;
};

const char* spellRole(Role role) {
  constexpr std::array kNames{"matrix", "tied_output", "experts", "heads"};
  return kNames.at(static_cast<size_t>(role));
}

std::string remarkOn(const Product& product) {
  switch (product.weights.role) {
    case Role::TiedOutput:
      return "; it is also the output matrix";
    case Role::Experts:
      return concat("; a token picks ", product.picks, " of these experts");
    case Role::Heads:
      return concat("; a batch of ", product.weights.slices);
    case Role::Matrix:
      break;
  }
  return "";
}

llvm::json::Object placeOne(const Product& product, int64_t tokens, Total& total, Report& report) {
  const std::string size = concat("  T=", tokens);
  const std::string start = size + std::string(std::max<int64_t>(10 - std::ssize(size), 2), ' ');
  llvm::json::Object json{{"t", tokens}};
  const Choice choice = product.job != nullptr ? product.job->dispatcher().route(product.request(tokens)) : Choice{};
  if (!choice) {
    total.refused.add(product);
    const std::string reason = product.describeRefusal(tokens);
    report.line(start, "refused: ", reason);
    json["refusal"] = jsonText(reason);
    if (product.job != nullptr)
      json["failed"] = toJson(product.job->dispatcher().explain(product.request(tokens)).refusal());
    return json;
  }
  const Candidate& candidate = *choice.candidate;
  total.placed.add(product);
  total.routes[candidate.route->spelling()].add(product);
  report.line(start, nameOf(candidate).spelling(),
              choice.workspaceBytes > 0 ? ", with a workspace of " + spellBytes(choice.workspaceBytes) : "");
  json["route"] = candidate.route->spelling();
  json["kernel"] = candidate.instance.kernel;
  json["tuning"] = objectOf(candidate.instance.tuning);
  json["workspace_bytes"] = choice.workspaceBytes;
  return json;
}

llvm::json::Array arrayOf(const std::vector<std::string>& texts) {
  return llvm::json::Array(llvm::map_range(texts, jsonText));
}

llvm::json::Object reportTotal(int64_t tokens, const Total& total, Report& report) {
  report.line("T=", tokens, ": placed ", total.placed.describe(), "; refused ", total.refused.describe());
  llvm::json::Object routes;
  for (const auto& [route, share] : total.routes) {
    report.line("  ", route, ": ", share.describe());
    routes[route] = share.toJson();
  }
  return llvm::json::Object{{"t", tokens},
                            {"placed", total.placed.toJson()},
                            {"refused", total.refused.toJson()},
                            {"routes", std::move(routes)}};
}

}  // namespace

Exit place(const Options& options, Report& report) {
  // With --arch the question is about that architecture, whatever GPU is here.
  const Target target(options, /*mayUseGpu=*/options.arch.empty());
  const std::vector<int64_t> sizes = parseValues(options, "T", {"1", "512"});
  const Products products(options, report.sources(), target);
  const Model& model = products.model();
  report.line(model.parts.front(), model.parts.size() > 1 ? concat(", in ", model.parts.size(), " parts,") : "",
              " on sm_", target.arch);
  report.json["arch"] = target.arch;
  report.json["parts"] = arrayOf(model.parts);

  std::map<int64_t, Total> totals;
  llvm::json::Array listed;
  for (const Product& product : products.all()) {
    const Model::Weights& weights = product.weights;
    report.line(product.describeWeights(), ": ", foldNames(product.names), remarkOn(product));
    llvm::json::Array placed;
    for (const int64_t tokens : sizes) placed.push_back(placeOne(product, tokens, totals[tokens], report));
    listed.push_back(llvm::json::Object{{"tensors", arrayOf(product.names)},
                                        {"role", spellRole(weights.role)},
                                        {"type", product.type},
                                        {"slices", weights.slices},
                                        {"n", weights.n},
                                        {"k", weights.k},
                                        {"bytes", product.bytes},
                                        {"sizes", std::move(placed)}});
  }
  report.json["products"] = std::move(listed);

  std::vector<std::string> others;
  others.reserve(model.others.size());
  for (const GgufTensor& tensor : model.others) others.push_back(tensor.name);
  if (!others.empty()) report.line("no product: ", foldNames(others));
  report.json["others"] = arrayOf(others);

  report.line();
  llvm::json::Array sums;
  bool isAnyRefused = false;
  for (const auto& [tokens, total] : totals) {
    sums.push_back(reportTotal(tokens, total, report));
    isAnyRefused = isAnyRefused || total.refused.tensors > 0;
  }
  report.json["totals"] = std::move(sums);
  report.line("Only the matrix products were judged. Attention, norms and the model's other ops may still be refused.");
  report.json["judged"] = "products";
  return isAnyRefused && options.strict ? report.finish("refused", Exit::Refused) : report.finish("ok");
}

}  // namespace tenon::cli

// Groups a model's tensors by their request, and gives each type a job.
#include "tools/cli/request/model_products.h"

#include <algorithm>

#include <llvm/ADT/MapVector.h>
#include <llvm/Support/Regex.h>

#include "tools/cli/timing/timing_run.h"
#include "tools/cli/timing/weights.h"

namespace tenon::cli {
namespace {

auto requestOf(const Model::Weights& each) {
  return std::tie(each.tensor.type, each.role, each.slices, each.n, each.k);
}

// Another op, kernel or tuning is meant for the plain matrices.
Options forExperts(Options options) {
  options.op = "mul_mat_id";
  options.file.clear();
  options.entry.clear();
  options.set.clear();
  return options;
}

void expectNoShapes(const Options& options) {
  if (!options.inputs.empty()) failUsage("--in gives one tensor; a model gives them all");
  for (const auto& [name, value] : parseAssignments("--set", options.set)) {
    if (name == "N" || name == "K") failUsage("--set ", name, ": the model gives N and K");
  }
}

}  // namespace

std::string foldNames(const std::vector<std::string>& names) {
  static const llvm::Regex kLayer(R"(\.[0-9]+\.)");
  llvm::MapVector<std::string, std::vector<std::string>, std::map<std::string, unsigned>> alike;
  for (const std::string& name : names) alike[kLayer.sub(".*.", name)].push_back(name);
  std::string text;
  llvm::raw_string_ostream(text).write_escaped(join(alike, ", ",
                                                    [](const auto& entry) {
                                                      return entry.second.size() == 1
                                                                 ? entry.second.front()
                                                                 : concat(entry.first, " (", entry.second.size(), ")");
                                                    }),
                                               /*UseHexEscapes=*/true);
  return text;
}

std::string Product::describeWeights() const {
  return concat(type, " ", weights.slices > 1 ? concat(weights.slices, "x") : "", weights.n, "x", weights.k);
}

std::vector<Argument> Product::request(int64_t tokens) const {
  Values dimensions{{"N", weights.n}, {"K", weights.k}, {"T", tokens}};
  if (weights.role == Model::Role::Heads) {
    const std::string axis(kBatchNames.back());
    dimensions[axis] = weights.slices;
    for (const size_t index : findWeights(*job))
      dimensions[job->op().interface().parameters[index].name + "." + axis] = weights.slices;
  }
  if (weights.role == Model::Role::Experts) {
    const bool hasRowForEachPick = llvm::StringRef(weights.tensor.name).contains("down");
    dimensions.insert({{"E", weights.slices}, {"U", picks}, {"U_OR_1", hasRowForEachPick ? picks : 1}});
  }
  job->resize(dimensions);
  return job->sketch();
}

std::string Product::describeRefusal(int64_t tokens) const {
  if (job == nullptr) return "no codec reads the type " + type;
  const std::vector<Failure> failures = job->dispatcher().explain(request(tokens)).refusal();
  if (failures.empty()) return "no route wants it";
  return describe(failures.front()) + (failures.size() > 1 ? concat(" (and ", failures.size() - 1, " more)") : "");
}

Products::Products(const Options& given, Sources& sources, Device device) : model_(readModel(given.modelFile)) {
  expectNoShapes(given);
  Options options = given;
  options.file = given.routesFile;
  options = withDefaultOp(options);
  options.packed = false;
  Job plain(options, sources, device);
  const SweepForm form(plain, options);
  if (form.isSplit) failUsage(plain.op().name(), " has several weights, so it takes no lone matrix of a model");
  if (form.matrix != std::array<std::string, 2>{"N", "K"} || form.varied != "T")
    failUsage("a model's matrices need an op with weights of shape [N, K] and a dimension T, which ", plain.op().name(),
              " is not");
  const Assignments types = parseAssignments("--type", options.types);
  for (const size_t index : form.held) {
    const Parameter& operand = plain.op().interface().parameters[index];
    if (types.contains(operand.name) || types.contains(operand.type))
      failUsage("--type: the model gives the type of ", operand.name);
  }
  if (model_.weights.empty()) failUsage(given.modelFile, " has no weights of a matrix product");

  std::map<decltype(requestOf(model_.weights.front())), size_t> indices;
  for (const Model::Weights& weights : model_.weights) {
    const auto [found, isNew] = indices.try_emplace(requestOf(weights), products_.size());
    Product& product = isNew ? products_.emplace_back(Product{weights}) : products_[found->second];
    product.names.push_back(weights.tensor.name);
    if (weights.tensor.format != nullptr) product.bytes += byteSize(*weights.tensor.format, weights.tensor.shape);
  }
  std::optional<Job> experts;
  for (Product& product : products_) {
    const GgufTensor& tensor = product.weights.tensor;
    product.type = tensor.format != nullptr ? std::string(tensor.format->name) : concat("#", tensor.type);
    const bool isStack = product.weights.role == Model::Role::Experts;
    if (isStack && !experts) experts.emplace(forExperts(options), sources, device);
    if (isStack) product.picks = std::min(model_.expertsUsed.value_or(product.weights.slices), product.weights.slices);
    Job& lead = isStack ? experts.value() : plain;
    const Program& program = lead.loaded().program();
    if (!program.storageOf(product.type)) continue;
    if (given.packed && program.storageOf(product.type + "_packed")) product.type += "_packed";
    const std::pair key{product.type, product.weights.slices > 1 ? product.weights.role : Model::Role::Matrix};
    const Options typed = SweepForm(lead, options).withFormat(isStack ? forExperts(options) : options, product.type);
    product.job = &jobs_.try_emplace(key, typed, sources, device).first->second;
  }
}

}  // namespace tenon::cli

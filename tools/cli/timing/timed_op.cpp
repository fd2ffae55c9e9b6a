// Works out which kernels a sweep needs, and makes its weights while they compile.
#include "tools/cli/timing/timed_op.h"

#include <future>
#include <set>

#include <llvm/ADT/STLExtras.h>

#include "tools/bench/sample.h"
#include "tools/data/experts.h"
#include "tools/pack/packer.h"

namespace tenon::cli {
namespace {

bool isSplit(const Parameter& each) {
  return each.access == Access::In && each.shape.size() == 2 && each.shape[0].text == "+" && each.shape[1].text == "K";
}

}  // namespace

std::string spellShape(const Parameter& parameter) {
  return join(parameter.shape, ", ", [](const Expr& each) { return print(each); });
}

bool hasSplitWeights(const Op& op) { return llvm::any_of(op.interface().parameters, isSplit); }

std::vector<size_t> findWeightOperands(const Op& op) {
  const std::vector<Parameter>& parameters = op.interface().parameters;
  const auto isOfLayer = [](const Parameter& each) { return each.isStable && spellShape(each) == "E, I, H"; };
  const bool isLayer = llvm::any_of(parameters, isOfLayer);
  std::vector<size_t> indices;
  for (const auto& [index, parameter] : llvm::enumerate(parameters)) {
    const std::string shape = spellShape(parameter);
    const bool isMatrix = parameter.access == Access::In && (shape == "N, K" || shape == "E, N, K");
    if (isLayer ? parameter.isStable : isMatrix || isSplit(parameter)) indices.push_back(index);
  }
  std::ranges::sort(indices, {}, [&](size_t index) { return std::pair(!isOfLayer(parameters[index]), index); });
  if (indices.empty() || !op.knowsDimension("T"))
    failUsage("this needs an op with weights of shape [N, K] and a dimension T, which ", op.name(), " is not");
  return indices;
}

std::array<std::string, 2> matrixDimensions(const Op& op) {
  const std::vector<Expr>& shape = op.interface().parameters[findWeightOperands(op).front()].shape;
  return {print(shape.end()[-2]), print(shape.back())};
}

Values dimensionsOf(const Op& op, const MatrixShape& shape, int64_t tokens) {
  if (hasSplitWeights(op)) return {{"T", tokens}};
  const auto [n, k] = matrixDimensions(op);
  return {{n, shape.first}, {k, shape.second}, {"T", tokens}};
}

std::vector<Choice> listContenders(Dispatcher& dispatcher, Request request, bool isSearch,
                                   const Dispatcher::OnError& onError) {
  const Choice taken = dispatcher.route(request);
  if (!taken) return {};
  std::vector<Choice> choices{taken};
  if (!isSearch) return choices;
  std::set<std::string> seen{nameOf(*taken.candidate).spelling()};
  for (const Choice& choice : dispatcher.listAccepting(request, onError)) {
    if (seen.insert(nameOf(*choice.candidate).spelling()).second) choices.push_back(choice);
  }
  return choices;
}

Instance nameOf(const Candidate& candidate) {
  Instance name{candidate.route->spelling(), {}, candidate.instance.tuning};
  // The tunings of callees are not the route's to choose.
  if (candidate.route->hasCalls()) return {join(candidate.steps, " + ", &Instance::kernel), {}, name.tuning};
  for (const Instance& step : candidate.steps) name.tuning.insert(step.tuning.begin(), step.tuning.end());
  return name;
}

TimedOp::TimedOp(const Options& options, const Target& target, const Matrices& matrices,
                 std::span<const int64_t> tokens)
    : job_(options, sources_, target.arch),
      jit_(job_.loaded(), target.gpu()),
      weightOperands_(findWeightOperands(job_.op())) {
  const auto [rows, length] = matrixDimensions(job_.op());
  if (rows != "N" && !hasSplitWeights(job_.op()) && (job_.values().contains(rows) || job_.values().contains(length)))
    failUsage("a sweep of ", job_.op().name(), " takes --shapes ", rows, "x", length, ", and not those two in --set");
  std::vector<Variant> variants;
  std::set<MatrixShape> served;
  for (const auto& [n, k] : matrices.shapes) {
    weights_[{n, k}] = {};
    for (const int64_t t : tokens) {
      job_.resize(dimensionsOf(job_.op(), {n, k}, t));
      const std::vector<Argument> request = job_.sketch();
      // Errors are reported when their turn to be timed comes.
      const auto ignore = [](const Candidate&, const Error&) {};
      for (const Choice& choice : listContenders(job_.dispatcher(), request, options.everyTuning, ignore)) {
        llvm::append_range(variants, variantsOf(job_.dispatcher(), choice, request));
        served.emplace(n, k);
      }
    }
  }
  format_ = job_.operands()[weightOperands_.front()].format;
  std::future<void> compiling = std::async(std::launch::async, [&] { jit_.prepare(variants); });
  for (const MatrixShape& shape : served) weights_[shape] = makeWeights(shape, options.seed);
  compiling.get();
}

std::string TimedOp::spellFormats() {
  const std::span all(weightOperands_);
  return join(hasSplitWeights(job_.op()) ? all : all.first(1), "+", [&](size_t index) {
    const Format& format = *job_.operands()[index].format;
    return std::string((format.base() != nullptr ? *format.base() : format).name);
  });
}

TimedOp::Weights TimedOp::makeWeights(const MatrixShape& shape, uint64_t seed) {
  job_.resize(dimensionsOf(job_.op(), shape, 0));
  // A sample of the outputs needs only a few rows. Where they pass through further products, whole experts repeat.
  const bool repeatsRows = matrixDimensions(job_.op())[0] == "N";
  Weights weights;
  for (const size_t index : weightOperands_) {
    const Operand& operand = job_.operands()[index];
    const Format& format = operand.packer != nullptr ? *operand.format->base() : *operand.format;
    const bool repeatsExperts = !repeatsRows && operand.shape.size() == 3 && operand.shape[0] > kDistinctExperts;
    Shape distinct = operand.shape;
    if (repeatsRows) distinct.end()[-2] = std::min(shape.first, kDistinctRows);
    if (repeatsExperts) distinct[0] = kDistinctExperts;
    const auto whole = [&](const HostTensor& few) {
      return repeatsExperts ? repeatExperts(few, operand.shape[0]) : few;
    };
    const HostTensor rows = randomTensor(format, distinct, ~seed - index, operand.deviation);
    weights.distinctRows[operand.name()] = whole(rows);
    const HostTensor stored = repeatsRows ? takeRows(rows, repeatRows(shape.first)) : rows;
    weights.placed.emplace_back(
        whole(operand.packer != nullptr ? operand.packer->pack(stored, *operand.format, /*onGpu=*/true) : stored),
        operand.placement);
    weights.storedBytes += storedBytes(format, operand.shape);
  }
  return weights;
}

}  // namespace tenon::cli

// Works out which kernels a sweep needs, and makes its weights while they compile.
#include "tools/cli/timing/timed_op.h"

#include <future>
#include <set>

#include <llvm/ADT/STLExtras.h>

#include "tools/bench/sample.h"
#include "tools/cli/request/buffers.h"
#include "tools/data/experts.h"
#include "tools/pack/packer.h"

namespace tenon::cli {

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
                 std::span<const int64_t> values)
    : job_(options, sources_, target), jit_(job_.loaded(), target.gpu()), form_(job_, options) {
  std::vector<Variant> variants;
  std::set<MatrixShape> served;
  for (const auto& [n, k] : matrices.shapes) {
    weights_[{n, k}] = {};
    for (const int64_t t : values) {
      job_.resize(form_.dimensionsAt({n, k}, t));
      const std::vector<Argument> request = job_.sketch();
      // Errors are reported when their turn to be timed comes.
      const auto ignore = [](const Candidate&, const Error&) {};
      for (const Choice& choice : listContenders(job_.dispatcher(), request, options.everyTuning, ignore)) {
        llvm::append_range(variants, variantsOf(choice, request));
        served.emplace(n, k);
      }
    }
  }
  if (!form_.typed.empty()) format_ = std::ranges::find(job_.operands(), form_.typed.front(), &Operand::name)->format;
  std::future<void> compiling = std::async(std::launch::async, [&] { jit_.prepare(variants); });
  for (const MatrixShape& shape : served) weights_[shape] = makeWeights(shape, values.front(), options.seed);
  compiling.get();
}

std::string TimedOp::spellFormats() {
  const auto spell = [](const Format& format) {
    return std::string((format.base != nullptr ? *format.base : format).name);
  };
  if (!form_.isSplit) return format_ != nullptr ? spell(*format_) : "";
  return join(form_.held, "+", [&](size_t index) { return spell(*job_.operands()[index].format); });
}

bool TimedOp::repeatsRows() {
  if (!form_.matrix) return false;
  const auto hasRows = [&](size_t index) {
    const std::vector<Expr>& shape = job_.op().interface().parameters[index].shape;
    return job_.operands()[index].storedFormat().decoder != nullptr && shape.size() >= 2 &&
           print(shape.end()[-2]) == form_.matrix->front();
  };
  return llvm::all_of(form_.held, hasRows) &&
         (job_.declaration() == nullptr || llvm::is_contained(job_.declaration()->separable, form_.matrix->front()));
}

// Where rows cannot repeat, whole experts do.
TimedOp::Weights TimedOp::makeWeights(const MatrixShape& shape, int64_t value, uint64_t seed) {
  job_.resize(form_.dimensionsAt(shape, value));
  const bool repeatsRows = this->repeatsRows();
  Weights weights;
  for (const size_t index : form_.held) {
    const Operand& operand = job_.operands()[index];
    const Format& format = operand.storedFormat();
    const bool repeatsExperts =
        !repeatsRows && format.decoder != nullptr && operand.shape.size() == 3 && operand.shape[0] > kDistinctExperts;
    Shape distinct = operand.shape;
    if (repeatsRows) distinct.end()[-2] = std::min(shape.first, kDistinctRows);
    if (repeatsExperts) distinct[0] = kDistinctExperts;
    const auto whole = [&](const HostTensor& few) {
      return repeatsExperts ? repeatExperts(few, operand.shape[0]) : few;
    };
    const HostTensor rows = drawStored(operand, distinct, ~seed, /*onGpu=*/true);
    weights.distinctRows[operand.name()] = whole(rows);
    const HostTensor stored = repeatsRows ? takeRows(rows, repeatRows(shape.first)) : rows;
    weights.placed.emplace_back(
        whole(operand.isPacked() ? operand.packer->pack(stored, *operand.format, /*onGpu=*/true) : stored),
        operand.placement);
    weights.storedBytes += storedBytes(format, operand.shape);
  }
  return weights;
}

}  // namespace tenon::cli

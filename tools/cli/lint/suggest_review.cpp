// Draws small requests that a kernel accepts only after a loosening, and compares their results with the reference.
#include "tools/cli/lint/suggest_review.h"

#include <algorithm>
#include <random>

#include <llvm/ADT/STLExtras.h>

#include "prover/routes/routes.h"
#include "runtime/jit.h"
#include "tools/cli/request/buffers.h"
#include "tools/cli/request/draws.h"
#include "tools/cli/request/job.h"

namespace tenon::cli {
namespace {

constexpr int kDraws = 20000;
constexpr size_t kRunsPerTypes = 12;
// Of types times tunings times architectures. A kernel with more is not checked.
constexpr size_t kMostInstances = 256;
constexpr int64_t kMostWork = int64_t{1} << 17;  // the product of a request's dimensions

// One kernel of an op without `admits` or `when`, so that its contract alone decides.
struct Alone {
  Alone(const Draft& draft, RouteTable table, const Route& route) : sources(draft.sources()) {
    table.admits.clear();
    table.routes = {{route.kernel, {route.when.location}, {}, route.steps}};
    loaded.emplace(sources, std::move(table));
    reference = Reference::find(sources, *loaded);
  }

  const Op& op() const { return loaded->op(); }

  Sources sources;
  std::optional<LoadedOp> loaded;
  std::unique_ptr<Reference> reference;
};

struct Sample {
  Values dimensions;
  std::vector<Operand> operands;
  int64_t work = 1;
  std::vector<const Candidate*> gained = {};

  std::vector<Argument> sketch() const {
    std::vector<Argument> request;
    request.reserve(operands.size());
    for (const Operand& operand : operands)
      request.push_back(operand.argument((request.size() << 58) + kBufferAlignment));
    return request;
  }
};

std::string assignmentsOf(const auto& map) {
  return join(map, ",", [](const auto& each) { return concat(each.first, "=", each.second); });
}

// None if the host cannot make the values of some operand.
std::optional<std::vector<Operand>> blankOperands(const LoadedOp& loaded, const TypeNames& types) {
  std::vector<Operand> operands;
  for (const Parameter& parameter : loaded.op().interface().parameters) {
    Operand& operand = operands.emplace_back(Operand{&parameter});
    operand.type = types.at(parameter.name);
    operand.isDistinct = parameter.isDistinct;
    operand.isSorted = parameter.isSorted;
    if (!isView(parameter)) continue;
    operand.format = findFormat(operand.type);
    if (operand.format == nullptr) return std::nullopt;
    operand.storage = loaded.program().storageOf(operand.type).value_or(Storage{});
  }
  return operands;
}

// None if an extent has no value that the dimensions give.
std::optional<Sample> draw(const LoadedOp& loaded, const PredicateScope& scope, const std::vector<Operand>& blank,
                           std::mt19937_64& random) {
  const auto below = [&](int64_t count) { return static_cast<int64_t>(random() % count); };
  const auto size = [&] {
    const int64_t small = 1 + below(9);
    return std::array{small, small << below(11), 1 + below(300)}.at(below(3));
  };
  Sample sample{{}, blank};
  for (const Dimension& dimension : loaded.op().interface().dimensions)
    sample.work = std::min(sample.work * (sample.dimensions[dimension.name] = size()), kMostWork + 1);
  for (Operand& operand : sample.operands) {
    if (!isView(*operand.parameter)) {
      const double value = operand.type == "int"    ? static_cast<double>(below(2) == 0 ? below(4) : size())
                           : operand.type == "bool" ? static_cast<double>(below(2))
                                                    : 1;
      operand.scalar = wordOf(value, operand.type);
      continue;
    }
    for (const Expr& written : operand.parameter->shape) {
      const std::optional<int64_t> extent = evaluateExtent(written, scope, sample.dimensions);
      if (!extent || *extent < 0 || *extent > kMostWork) return std::nullopt;
      operand.shape.push_back(*extent);
    }
    operand.draw = findDraw(loaded, *operand.parameter, sample.dimensions);
    const int64_t block = operand.storage.blockValues;
    const int64_t padding = 64 * block;
    if (operand.shape.size() > 1 && below(2) == 0)
      operand.placement.stride = (operand.shape.back() + padding - 1) / padding * padding;
    if (below(4) == 0) operand.placement.offset = block << below(5);
  }
  return sample;
}

// Ordered by size, one for each shape.
std::vector<Sample> drawGained(const LoadedOp& loaded, Dispatcher& before, Dispatcher& after,
                               const std::vector<Operand>& blank) {
  std::mt19937_64 random(0);  // NOLINT(bugprone-random-generator-seed): a suggestion must not vary between runs
  std::map<std::pair<int64_t, Values>, Sample> gained;
  const PredicateScope scope = loaded.op().catalog().scopeOf({loaded.op().interface().name});
  for (int i = 0; i < kDraws; ++i) {
    std::optional<Sample> drawn = draw(loaded, scope, blank, random);
    if (!drawn || drawn->work > kMostWork) continue;
    Sample& sample = *drawn;
    const std::vector<Argument> request = sample.sketch();
    const std::vector<Choice> old = before.listAccepting(request);
    for (const Choice& choice : after.listAccepting(request)) {
      const Values& tuning = choice.candidate->instance.tuning;
      if (llvm::none_of(old, [&](const Choice& each) { return each.candidate->instance.tuning == tuning; }))
        sample.gained.push_back(choice.candidate);
    }
    if (!sample.gained.empty()) gained.try_emplace({sample.work, sample.dimensions}, sample);
  }
  std::vector<Sample> samples;
  samples.reserve(gained.size());
  for (auto& [key, sample] : gained) samples.push_back(std::move(sample));
  return samples;
}

// At most `most` of the numbers below `count`, evenly apart, with the first and the last.
std::vector<size_t> spread(size_t count, size_t most) {
  std::vector<size_t> picks(std::min(count, most));
  for (size_t i = 1; i < picks.size(); ++i) picks[i] = i * (count - 1) / (picks.size() - 1);
  return picks;
}

bool givesRightValues(const Reference& reference, Jit& jit, Dispatcher& dispatcher, const Sample& sample,
                      const Candidate* candidate) {
  Buffers buffers(sample.operands, /*seed=*/0, /*onGpu=*/false);
  NamedTensors tensors = buffers.inputs();
  for (const Choice& choice : dispatcher.listAccepting(buffers.request())) {
    if (choice.candidate != candidate || choice.launchesNothing()) continue;
    if (jit.routeFor(choice, buffers.request()).launch(buffers.request())) return false;
  }
  return !buffers.collect(tensors) && reference.check(tensors).passed;
}

// Only code that names `arch` can depend on it.
std::vector<int> listArchitectures(Alone& alone) {
  const auto namesArch = [&](const ast::Declaration& declaration) {
    const Location& place = ast::locationOf(declaration);
    return alone.sources.read(place.file).find("arch") != std::string_view::npos;
  };
  if (llvm::none_of(alone.loaded->program().declarations(), namesArch)) return {kArchitectures.front()};
  return {kArchitectures.begin(), kArchitectures.end()};
}

// Gives how many shapes it ran.
int checkTypes(const Alone& before, Alone& after, const TypeNames& types, const std::vector<Operand>& blank, int arch,
               std::string& objection) {
  Dispatcher strict(before.op(), types, arch);
  Dispatcher loose(after.op(), types, arch);
  Jit jit(*after.loaded, nullptr);
  const std::vector<Sample> samples = drawGained(*after.loaded, strict, loose, blank);
  const std::vector<size_t> picks = spread(samples.size(), kRunsPerTypes);
  for (const size_t pick : picks) {
    for (const Candidate* candidate : samples[pick].gained) {
      if (givesRightValues(*after.reference, jit, loose, samples[pick], candidate)) continue;
      objection = concat(candidate->instance.spelling(), " gives wrong values for ",
                         assignmentsOf(samples[pick].dimensions), " on sm_", arch);
      return 0;
    }
  }
  return static_cast<int>(picks.size());
}

void checkValues(const Alone& before, Alone& after, Review& review) {
  const Signature& interface = after.op().interface();
  const std::vector<TypeNames> choices = interface.listTypes();
  const std::vector<int> architectures = listArchitectures(after);
  if (choices.size() * interface.listTunings().size() * architectures.size() > kMostInstances) return;
  int shapes = 0;
  for (const TypeNames& choice : choices) {
    const TypeNames types = after.op().completeTypes(choice);
    const std::optional<std::vector<Operand>> blank = blankOperands(*after.loaded, types);
    if (!blank) return;
    for (const int arch : architectures) {
      shapes += checkTypes(before, after, types, *blank, arch, review.objection);
      if (!review.objection.empty()) return;
    }
  }
  review.shapesChecked += shapes;
  if (shapes > 0) review.kernelsChecked.insert(interface.name);
}

size_t countGaps(const RouteTable& table, const Draft& draft) {
  Sources sources = draft.sources();
  const LoadedOp loaded(sources, table);
  return llvm::count_if(proveRoutes(loaded.op()),
                        [](const Finding& each) { return each.diagnostic.severity == Severity::Error; });
}

// Only a named contract in `admits` lets a loosening widen the op's promise.
bool admitsByName(const RouteTable& table) {
  constexpr std::array<std::string_view, 6> kBuiltIn{"", "range", "multiple_of", "aligned", "pow2", "fits"};
  return llvm::any_of(table.admits, [&](const Condition& entry) {
    return llvm::any_of(entry.predicates,
                        [&](const Expr& each) { return !llvm::is_contained(kBuiltIn, each.callee()); });
  });
}

}  // namespace

Review reviewLoosening(const RouteTable& table, const Draft& before, const Draft& after,
                       const std::set<std::string>& kernels) {
  Review review;
  try {
    if (admitsByName(table) && countGaps(table, after) > countGaps(table, before))
      return {.objection = table.op.text + " would admit requests that no route takes"};
    std::set<std::string> pending = kernels;
    for (const Route& route : table.routes) {
      if (!review.objection.empty() || pending.erase(route.kernel.text) == 0) continue;
      Alone loose(after, table, route);
      if (loose.reference) checkValues(Alone(before, table, route), loose, review);
    }
  } catch (const Error&) {
    // The lint reports an op that does not load. Its values count as not checked.
    review.shapesChecked = 0;
    review.kernelsChecked.clear();
  }
  return review;
}

}  // namespace tenon::cli

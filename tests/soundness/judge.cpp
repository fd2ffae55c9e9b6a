// Lints programs and runs them in the simulator, many in one process. Each line of the input is a program with its
// requests, as programs.py writes it, and is answered by a line with the lint's findings and the first fault.
#include <iostream>

#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/JSON.h>

#include "prover/kernels/prover.h"
#include "prover/routes/routes.h"
#include "runtime/jit.h"
#include "tests/random.h"

namespace tenon {
namespace {

namespace json = llvm::json;

// A scalar has only a value. A view's is its offset, and all of its numbers count elements of four bytes.
struct Operand {
  int64_t value = 0;
  int64_t size = 0;
  std::vector<int64_t> extents;  // with the batch axes
  std::vector<int64_t> strides;
};

struct Trial {
  int arch = 0;
  std::map<std::string, Operand> operands;
};

struct Case {
  std::map<std::string, std::string> files;
  std::string routes;  // the file of the op that is run
  std::vector<Trial> trials;
};

bool fromJSON(const json::Value& value, Operand& operand, json::Path path) {
  json::ObjectMapper object(value, path);
  return object && object.map("value", operand.value) && object.mapOptional("size", operand.size) &&
         object.mapOptional("extents", operand.extents) && object.mapOptional("strides", operand.strides);
}

bool fromJSON(const json::Value& value, Trial& trial, json::Path path) {
  json::ObjectMapper object(value, path);
  return object && object.map("arch", trial.arch) && object.map("operands", trial.operands);
}

bool fromJSON(const json::Value& value, Case& each, json::Path path) {
  json::ObjectMapper object(value, path);
  return object && object.map("files", each.files) && object.map("routes", each.routes) &&
         object.map("trials", each.trials);
}

json::Object toJson(const Diagnostic& diagnostic) {
  return json::Object{{"rule", std::string(nameOf(diagnostic.rule))},
                      {"is_error", diagnostic.severity == Severity::Error},
                      {"message", concat(describe(diagnostic.location), ": ", diagnostic.message)}};
}

// Up to the first kernel, motif or route file with an error.
std::vector<Finding> lint(const Case& each, Sources& sources, const LoadedOp& loaded) {
  Proof all;
  for (const auto& [path, text] : each.files) {
    for (const std::string& entry : entriesOf(loaded.program(), path)) {
      if (all.hasErrors()) break;
      llvm::append_range(all.findings, prove(loaded.program(), entry, {.verdictOnly = true}).findings);
    }
    if (all.hasErrors() || !path.ends_with(".yaml")) continue;
    llvm::append_range(all.findings, path == each.routes
                                         ? proveRoutes(loaded.op())
                                         : proveRoutes(LoadedOp(sources, readRoutes(sources, path)).op()));
  }
  return all.findings;
}

void keepPromises(const Parameter& parameter, std::span<int32_t> row) {
  for (auto value = row.begin(); parameter.isDistinct && value != row.end(); ++value) {
    if (*value >= 0 && std::find(row.begin(), value, *value) != value) *value = -1;
  }
  if (parameter.isSorted) std::ranges::sort(row);
}

// Small numbers of either sign, so that tests of loaded values go both ways.
class Operands {
 public:
  Operands(const Op& op, const Trial& trial, uint64_t seed) {
    Random random(seed);
    for (const Parameter& parameter : op.interface().parameters) {
      const Operand& operand = trial.operands.at(parameter.name);
      Argument& argument = request.emplace_back(Argument{.value = operand.value});
      if (parameter.shape.empty()) continue;
      std::vector<Line>& lines = storage_.emplace_back((operand.value + operand.size) / kLineElements + 1);
      for (Line& line : lines) {
        for (int32_t& element : line.elements) {
          element = static_cast<int32_t>(random.between(-3, parameter.type == "f32" ? 3 : 12));
          if (parameter.type == "f32") element = std::bit_cast<int32_t>(static_cast<float>(element));
        }
      }
      for (const Chain& chain : op.chains())
        keepPromises(
            *chain.signature.findParameter(parameter.name),
            std::span(lines.front().elements).subspan(operand.value).first(std::min(operand.size, kLineElements / 2)));
      argument.value = reinterpret_cast<int64_t>(lines.data()) + operand.value * int64_t{sizeof(int32_t)};
      for (size_t axis = 0; axis < operand.extents.size(); ++axis) {
        const bool isBatch = axis < kBatchAxes;
        (isBatch ? argument.batchExtents[axis] : argument.extents[axis - kBatchAxes]) = operand.extents[axis];
        (isBatch ? argument.batchStrides[axis] : argument.strides[axis - kBatchAxes]) = operand.strides.at(axis);
      }
    }
  }

  std::vector<Argument> request;

 private:
  static constexpr int64_t kLineElements = kBufferAlignment / sizeof(int32_t);
  struct alignas(kBufferAlignment) Line {
    std::array<int32_t, kLineElements> elements;
  };

  std::vector<std::vector<Line>> storage_;
};

// The lint also promises that a kernel's own contract is all that refuses a request, and that `admits` has no gap.
std::optional<Diagnostic> findWrongRefusal(const Explanation& explanation) {
  if (!explanation.failures.empty()) return std::nullopt;
  const auto isOwn = [](const Failure& each) {
    return each.predicate.rule == Rule::ContractMismatch && each.predicate.calls.empty();
  };
  for (const Verdict& verdict : explanation.verdicts) {
    if (!verdict.calls.empty()) return std::nullopt;
    if (!verdict.isWanted || verdict.failures.empty() || llvm::any_of(verdict.failures, isOwn)) continue;
    const Stated& predicate = verdict.failures.front().predicate;
    return Diagnostic{predicate.rule, predicate.location, "the request is refused by " + predicate.text};
  }
  const RouteTable& table = explanation.op->table();
  if (table.admits.empty()) return std::nullopt;
  return Diagnostic{Rule::RouteGap, table.op.location, "the request is admitted, and takes no route"};
}

void simulate(const Case& each, LoadedOp& loaded, json::Object& answer) {
  Jit jit(loaded, nullptr);
  std::map<int, Dispatcher> dispatchers;
  int64_t runs = 0;
  for (const auto& [number, trial] : llvm::enumerate(each.trials)) {
    Dispatcher& dispatcher =
        dispatchers.try_emplace(trial.arch, loaded.op(), loaded.op().completeTypes({}), trial.arch).first->second;
    const Operands operands(loaded.op(), trial, number);
    const Choice choice = dispatcher.route(operands.request);
    answer["runs"] = runs += choice ? 1 : 0;
    const std::optional<Diagnostic> fault = choice ? jit.routeFor(choice, operands.request).launch(operands.request)
                                                   : findWrongRefusal(dispatcher.explain(operands.request));
    if (!fault) continue;
    answer["fault"] = toJson(*fault);
    answer["trial"] = number;
    return;
  }
}

json::Object judge(const Case& each) {
  json::Object answer{{"runs", 0}};
  json::Array findings;
  Sources sources;
  for (const auto& [path, text] : each.files) sources.add(path, text);
  try {
    LoadedOp loaded(sources, readRoutes(sources, each.routes));
    for (const Finding& finding : lint(each, sources, loaded)) findings.push_back(toJson(finding.diagnostic));
    try {
      simulate(each, loaded, answer);
    } catch (const Error& error) {
      // What the lint passes must also compile.
      answer["fault"] = toJson(error.diagnostic());
    }
  } catch (const Error& error) {
    findings.push_back(toJson(error.diagnostic()));
  }
  answer["findings"] = std::move(findings);
  return answer;
}

}  // namespace
}  // namespace tenon

int main() {
  for (std::string line; std::getline(std::cin, line);) {
    llvm::Expected<tenon::Case> each = llvm::json::parse<tenon::Case>(line);
    if (!each) {
      std::cerr << llvm::toString(each.takeError()) << '\n';
      return 2;
    }
    std::cout << llvm::formatv("{0}\n", llvm::json::Value(tenon::judge(*each))).str() << std::flush;
  }
}

// Spells a counterexample as a command, and tries it in the simulator.
#include "tools/cli/lint/reproduce.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "runtime/jit.h"
#include "tools/cli/request/buffers.h"
#include "tools/cli/request/job.h"
#include "tools/cli/request/target.h"

namespace tenon::cli {
namespace {

constexpr uint64_t kSeeds = 4;
// Of a run that confirms a finding: the bytes of an operand, the blocks, and any number that could bound a loop.
constexpr int64_t kMostBytes = int64_t{1} << 24;
constexpr int64_t kMostBlocks = int64_t{1} << 12;
constexpr int64_t kLargestValue = int64_t{1} << 20;

int defaultArch() { return Target({}, /*mayUseGpu=*/false).arch; }

template <class Map>
std::vector<std::string> assignmentsOf(const Map& map) {
  std::vector<std::string> items;
  items.reserve(map.size());
  for (const auto& [name, value] : map) items.push_back(concat(name, "=", value));
  return items;
}

std::string shellWord(const std::string& word) {
  const auto isPlain = [](char c) { return llvm::isAlnum(c) || llvm::StringRef("_-+=.,/:@").contains(c); };
  if (std::ranges::all_of(word, isPlain)) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

bool isSmall(Job& job, const Choice& choice) {
  const auto isLarge = [](const auto& entry) { return entry.second > kLargestValue || entry.second < -kLargestValue; };
  if (std::ranges::any_of(job.values(), isLarge)) return false;
  double blocks = 1;
  for (const auto extent : choice.grid) blocks *= static_cast<double>(extent);
  return blocks <= kMostBlocks && std::ranges::all_of(job.operands(), [](const Operand& each) {
           return each.format == nullptr ||
                  layoutOf(*each.format, each.shape, each.placement).storageSize <= kMostBytes;
         });
}

// Either access of a race may be the one that is reported, and a refusal is reported at a predicate or at its call.
bool agree(const Diagnostic& seen, const Diagnostic& expected) {
  const auto isHere = [&](const Location& place) {
    return place.file == expected.location.file && place.line == expected.location.line;
  };
  return seen.rule == expected.rule &&
         (isHere(seen.location) || std::ranges::any_of(seen.notes, isHere, &Note::location));
}

}  // namespace

Values shownValues(const Counterexample& example) {
  Values values = example.values;
  values.insert(example.instance.tuning.begin(), example.instance.tuning.end());
  if (values.contains("arch") && values.at("arch") == defaultArch()) values.erase("arch");
  return values;
}

Options requestFor(const Counterexample& example, const Signature& signature, const std::string& file,
                   const std::string& entry) {
  Options request;
  request.file = file.starts_with('-') ? "./" + file : file;
  request.entry = entry;
  Values values = shownValues(example);
  if (const auto arch = values.extract("arch")) request.arch = concat("sm_", arch.mapped());
  if (const auto count = values.extract(kMultiprocessors)) request.multiprocessors = static_cast<int>(count.mapped());
  // No proof depends on the other scalars, but a run needs them. They differ from each other and from 1, so that a
  // check notices one that is swapped or ignored.
  int64_t next = 2;
  for (const Parameter& parameter : signature.parameters) {
    if (parameter.shape.empty() && values.try_emplace(parameter.name, next).second) ++next;
  }
  request.set = assignmentsOf(values);
  request.types = assignmentsOf(example.instance.types);
  request.strides = assignmentsOf(example.strides);
  request.offsets = assignmentsOf(example.offsets);
  request.fills = assignmentsOf(example.fills);
  return request;
}

std::string commandFor(const Options& request) {
  std::string command = "tenon run " + (request.op.empty() ? shellWord(request.file) : "--op " + shellWord(request.op));
  const auto add = [&](const char* option, const std::string& value) {
    if (!value.empty()) command += concat(" ", option, " ", shellWord(value));
  };
  add("--entry", request.entry);
  for (const std::string& path : request.uses) add("--use", path);
  if (request.batchInvariant) command += " --batch-invariant";
  add("--type", join(request.types, ","));
  add("--set", join(request.set, ","));
  add("--stride", join(request.strides, ","));
  add("--offset", join(request.offsets, ","));
  add("--fill", join(request.fills, ","));
  add("--arch", request.arch);
  add("--multiprocessors", request.multiprocessors == 0 ? "" : concat(request.multiprocessors));
  add("--seed", request.seed == 0 ? "" : concat(request.seed));
  add("--device", request.device.empty() ? "sim" : request.device);
  return request.check ? command + " --check" : command;
}

// `floats` gets the float inputs, if the request can be run.
std::optional<Options> Trials::tryToShow(Options request, uint64_t seeds, const Diagnostic& expected,
                                         std::vector<std::string>& floats) {
  try {
    Job job(request, sources_, Target(request, /*mayUseGpu=*/false));
    const Choice choice = job.dispatcher().route(job.sketch());
    if (!choice) {
      const std::vector<Failure> failures = job.dispatcher().explain(job.sketch()).refusal();
      const auto isExpected = [&](const Failure& failure) { return agree(diagnose(failure), expected); };
      // A request that the entry's own contract refuses shows nothing about its motifs.
      const auto isOwn = [](const Failure& each) {
        return each.predicate.rule == Rule::ContractMismatch && each.predicate.calls.empty();
      };
      const bool isShown = expected.rule == Rule::RouteGap ||
                           (std::ranges::any_of(failures, isExpected) && std::ranges::none_of(failures, isOwn));
      return isShown ? std::optional(request) : std::nullopt;
    }
    if (!isSmall(job, choice)) return std::nullopt;
    for (const Operand& each : job.operands()) {
      const bool holdsFloats = each.format != nullptr && each.format->element && isFloat(*each.format->element);
      if (holdsFloats && each.parameter->access != Access::Out) floats.push_back(each.name());
    }
    Jit jit(job.loaded(), nullptr);
    for (request.seed = 0; request.seed < seeds; ++request.seed) {
      const std::string command = commandFor(request);
      if (!faults_.contains(command)) {
        const Buffers buffers(job.operands(), request.seed, /*onGpu=*/false);
        const Choice taken = job.dispatcher().route(buffers.request());
        if (!taken) break;
        faults_.emplace(command, jit.routeFor(taken, buffers.request()).launch(buffers.request()));
      }
      const std::optional<Diagnostic>& fault = faults_.at(command);
      if (fault && agree(*fault, expected)) return request;
    }
    return std::nullopt;
  } catch (const Error& error) {
    // The passes meet some faults before the simulator does.
    return agree(error.diagnostic(), expected) ? std::optional(request) : std::nullopt;
  }
}

std::optional<Options> Trials::confirm(const Options& request, const Diagnostic& expected) {
  std::vector<std::string> floats;
  std::optional<Options> shown = tryToShow(request, kSeeds, expected, floats);
  // Random floats never take the branches that wait for an extreme one.
  for (const char* value : {"0", "-inf", "inf", "nan"}) {
    if (shown || floats.empty()) break;
    Options filled = request;
    for (const std::string& name : floats) filled.fills.push_back(name + "=" + value);
    std::vector<std::string> same;
    shown = tryToShow(filled, 1, expected, same);
  }
  return shown;
}

}  // namespace tenon::cli

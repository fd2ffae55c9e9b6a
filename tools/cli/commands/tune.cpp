// `tenon tune`
#include <filesystem>
#include <iomanip>

#include <llvm/ADT/STLExtras.h>

#include "tools/bench/tuned_routes.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/lint/paths.h"
#include "tools/cli/timing/timing_run.h"
#include "tools/data/file.h"
#include "tools/data/model.h"

namespace tenon::cli {
namespace {

bool takesWeights(const Op& op, const std::string& name, const std::string& type) {
  return llvm::any_of(op.chains(), [&](const Chain& chain) {
    const std::string& written = chain.signature.findParameter(name)->type;
    const TypeParameter* generic = chain.signature.findTypeParameter(written);
    return generic != nullptr ? llvm::is_contained(generic->choices, type) : written == type;
  });
}

// The distinct matrices of a model that the op has a type for.
std::vector<Matrices> listMatrices(const std::string& path, const Op& op, const SweepForm& form, bool isPacked,
                                   Report& report) {
  std::vector<Matrices> matrices;
  for (const Model::Weights& weights : readModel(path).weights) {
    const GgufTensor& tensor = weights.tensor;
    const std::string format = tensor.format == nullptr ? "" : std::string(tensor.format->name);
    if (!takesWeights(op, form.typed.front(), isPacked ? format + "_packed" : format)) {
      report.line("left out: ", quote(tensor.name), ", whose type the op does not take", isPacked ? " packed" : "");
      continue;
    }
    auto found = std::ranges::find(matrices, format, &Matrices::format);
    if (found == matrices.end()) found = matrices.insert(found, {format});
    const MatrixShape shape{weights.n, weights.k};
    if (!llvm::is_contained(found->shapes, shape)) found->shapes.push_back(shape);
  }
  if (matrices.empty()) failUsage(path, " has no matrix to tune for");
  return matrices;
}

std::vector<std::pair<std::string, int64_t>> extentsOf(Job& job, const SweepForm& form) {
  std::vector<std::pair<std::string, int64_t>> extents;
  const auto add = [&](size_t index, int axis) {
    const Operand& operand = job.operands()[index];
    extents.emplace_back(print(operand.parameter->shape.end()[axis]), operand.shape.end()[axis]);
  };
  if (form.isSplit || form.matrix) {
    for (const size_t index : std::span(form.held).first(form.isSplit ? form.held.size() : 1)) add(index, -2);
    add(form.held.front(), -1);
  }
  if (form.isSplit) return extents;
  // Such as the numbers of experts and of slots, which decide as much as the tokens do.
  const Signature& interface = job.op().interface();
  for (const auto& [name, parameter, axis] : interface.dimensions) {
    if (!job.follows(interface.parameters[parameter].shape[axis], form.varied) &&
        !llvm::is_contained(llvm::make_first_range(extents), name))
      extents.emplace_back(name, job.values().at(name));
  }
  return extents;
}

// Gives a candidate's name its route, and fails unless the op's contracts accept it for the request that it won.
TunedRoute resolve(const TokenRange& range, Job& job, const SweepForm& form) {
  const Measurement& winner = range.winner;
  job.resize(form.dimensionsAt({winner.n, winner.k}, winner.t));
  TypeNames types;
  for (const Operand& operand : job.operands()) {
    if (operand.format != nullptr) types[operand.name()] = job.types().at(operand.name());
  }
  const auto ignore = [](const Candidate&, const Error&) {};
  for (const Choice& choice : listContenders(job.dispatcher(), job.sketch(), /*isSearch=*/true, ignore)) {
    if (nameOf(*choice.candidate).spelling() == winner.candidate())
      return {*choice.candidate->route, types, range, extentsOf(job, form)};
  }
  failUsage(winner.candidate(), " is no candidate of ", job.op().name(), " for ", describeRequest(winner),
            "; were the times taken with another --op, --type or --arch, or by another Tenon?");
}

// The options, with the dimensions that the rows were timed at.
Options withDimensions(Options options, std::span<const Measurement> rows) {
  const Measurement& first = rows.front();
  for (const Measurement& row : rows) {
    if (row.dimensions != first.dimensions || row.varied != first.varied)
      failUsage("the times of ", describeRequest(row), " are of runs with different dimensions; tune for each apart");
  }
  const Assignments set = parseAssignments("--set", options.set);
  for (const auto& [name, value] : first.dimensions) {
    if (!set.contains(name)) {
      options.set.push_back(concat(name, "=", value));
    } else if (toInteger(set.at(name)) != value) {
      failUsage("--set gives ", name, " = ", set.at(name), ", but the times of ", describeRequest(first), " are for ",
                value);
    }
  }
  return options;
}

std::vector<TunedRoute> chooseRoutes(std::span<const Measurement> rows, const Options& options, const SweepForm& form,
                                     Device device, Report& report) {
  std::map<decltype(Measurement().weights()), std::vector<Measurement>> byWeights;
  for (const Measurement& row : rows) {
    if (row.isOwn() && row.varied != form.varied)
      failUsage("the times vary both ", form.varied, " and ", row.varied, "; tune for each apart");
    if (row.isOwn()) byWeights[row.weights()].push_back(row);
  }
  std::map<std::tuple<std::string, std::string, Values>, Job> jobs;
  std::vector<TunedRoute> routes;
  for (const auto& [weights, own] : byWeights) {
    const Measurement& first = own.front();
    for (const TokenRange& range : findRanges(own)) {
      Options typed = form.withFormat(withDimensions(options, own), first.format);
      if (!form.isSplit) typed.packed = first.peer == kOwnPackedPeer;
      Job& job =
          jobs.try_emplace({first.peer, first.format, first.dimensions}, typed, report.sources(), device).first->second;
      routes.push_back(resolve(range, job, form));
    }
  }
  return routes;
}

void reportRoutes(std::span<const TunedRoute> routes, Report& report) {
  llvm::json::Array listed;
  for (const auto& [route, types, range, extents] : routes) {
    const Measurement& winner = range.winner;
    Measurement first = winner;
    first.t = range.first;
    report.line(std::left, std::setw(36), concat(describeRequest(first), "-", range.last), std::right, std::fixed,
                std::setprecision(2), std::setw(9), winner.us, " us  ", winner.candidate());
    listed.push_back(llvm::json::Object{{"types", objectOf(types)},
                                        {"n", winner.n},
                                        {"k", winner.k},
                                        {"varied", winner.varied},
                                        {"first_t", range.first},
                                        {"last_t", range.last},
                                        {"kernel", winner.kernel},
                                        {"tuning", objectOf(winner.tuning)},
                                        {"us", winner.us}});
  }
  report.json["routes"] = std::move(listed);
}

void expectOutput(const std::string& output, const std::string& general) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  if (!isRouteFile(output)) failUsage("-o names a route file, so it ends in .yaml, unlike '", output, "'");
  expectPlaceForFile(output);
  if (fs::equivalent(output, general, ignored)) failUsage("-o would replace ", general, ", which the new file needs");
  if (general.starts_with(kBuiltinPrefix) && fs::path(output).filename() == fs::path(general).filename())
    failUsage("-o would hide the built-in ", fs::path(general).filename().string(), ", which the new file needs");
}

// As `Report::finish` takes it.
struct Ending {
  const char* status = "ok";
  Exit exit = Exit::Done;
};

// For each call of the op's route with calls, the options that tune its callee for that call's weights alone.
std::vector<Options> listSides(const Options& options, const SweepForm& form, Sources& sources, Device device) {
  if (!form.isSplit || form.varied != "T") return {};
  Job job(options, sources, device);
  const auto route = llvm::find_if(job.op().table().routes, std::mem_fn(&Route::hasCalls));
  if (route == job.op().table().routes.end()) return {};
  for (const std::string& axis : job.op().table().merge.axes) {
    if (job.values().contains(axis) && job.values().at(axis) != 1)
      failUsage("tune tries every count of tokens, so --set can give ", axis, " only as 1");
  }
  const MatrixShape whole = parseMatrices(options, sources).front().shapes.front();
  job.resize(form.dimensionsAt(whole, 1));
  const Chain& chain = job.op().chainOf(*route);
  std::vector<Options> sides;
  for (const Chain::Link& link : chain.links) {
    if (link.callee == nullptr) continue;
    const auto weights = llvm::find_if(job.operands(), [&](const Operand& each) {
      return llvm::is_contained(form.held, &each - job.operands().data()) &&
             llvm::is_contained(link.arguments, each.name());
    });
    if (weights == job.operands().end()) return {};
    Options& side = sides.emplace_back();
    side.file = link.callee->table().op.location.file;
    for (const auto& [parameter, name] : llvm::zip(link.kernel->parameters, link.arguments))
      side.types.push_back(
          concat(parameter.name, "=", (chain.scratch.contains(name) ? chain.scratch : job.types()).at(name)));
    side.shapes = {join(weights->shape, "x")};
    side.tokens = options.tokens;
    side.vary = options.vary;
    side.uses = job.loaded().program().filesThatAdd();
    side.arch = options.arch;
    side.multiprocessors = options.multiprocessors;
    side.seed = options.seed;
    side.noOverlap = options.noOverlap;
    side.outputFile = std::filesystem::path(options.outputFile).replace_extension(weights->name() + ".yaml");
  }
  return sides;
}

Ending tuneOp(Options options, Report& report) {
  if (!options.file.empty() && !isRouteFile(options.file))
    failUsage("tune takes a route file or --op; name a GGUF file with --model, and join several CSV files with commas");
  const std::string general = options.file.empty() ? findBuiltinOp(report.sources(), options.op) : options.file;
  expectOutput(options.outputFile, general);
  const RouteTable table = withSources(readRoutes(report.sources(), general), options.uses);
  options.everyTuning = true;
  const Target target(options, /*mayUseGpu=*/options.fromFiles.empty());
  Options plain = options;
  plain.packed = false;
  Job job(plain, report.sources(), target);
  options.check = job.reference() != nullptr;

  std::vector<Measurement> rows;
  for (const std::string& path : options.fromFiles) llvm::append_range(rows, readCsv(path));
  if (const auto own = llvm::find_if(rows, std::mem_fn(&Measurement::isOwn)); own != rows.end())
    options.vary = own->varied;
  const SweepForm form(job, options);
  bool isClean = true;
  std::vector<std::string> callees;
  if (options.fromFiles.empty()) {
    if (!options.modelFile.empty() && !form.matrix)
      failUsage("tune takes the formats of ", table.op.text, " from --type and its shapes from --set, and no --model");
    for (const Options& side : listSides(options, form, report.sources(), target)) {
      if (const Ending ending = tuneOp(side, report); ending.exit != Exit::Done) return ending;
      callees.push_back(side.outputFile);
    }
    // The whole op is timed with its sides tuned.
    if (!callees.empty()) {
      writeText(options.outputFile, spellRouteFile({}, table, general, options.outputFile, target.arch, callees));
      options.file = options.outputFile;
      options.op.clear();
      report.json["sides"] = llvm::json::Array(llvm::map_range(callees, jsonText));
    }
    const std::vector<Matrices> matrices =
        options.modelFile.empty() ? parseMatrices(options, report.sources())
                                  : listMatrices(options.modelFile, job.op(), form, options.packed, report);
    const std::vector<int64_t> values = parseValues(options, form.varied, {"1..512"});
    TimingRun timingRun(options, report);
    if (!options.check) report.line(table.op.text, " has no reference, so results are not checked");
    timingRun.run(matrices, values,
                  [](TimedCase& timedCase, const Record& record, const std::vector<Measurement>& own) {
                    while (const std::optional<Duel> duel = nextDuel(own)) {
                      const size_t before = own.size();
                      timedCase.measure(duel->t, record, duel->candidates);
                      if (own.size() == before) break;  // neither accepts this count
                    }
                  });
    if (!timingRun.isComplete()) return {"fault", Exit::Finding};
    rows = timingRun.rows();
    isClean = timingRun.isClean();
  }
  const std::vector<TunedRoute> routes = chooseRoutes(rows, options, form, target, report);
  if (routes.empty()) {
    report.line("no candidate has a time and a right result, so ",
                callees.empty() ? "nothing was written" : "only the sides are tuned");
    return {"failed", Exit::Finding};
  }
  writeText(options.outputFile, spellRouteFile(routes, table, general, options.outputFile, target.arch, callees));
  reportRoutes(routes, report);
  report.line("wrote ", options.outputFile);
  return isClean ? Ending{} : Ending{"failed", Exit::Finding};
}

}  // namespace

Exit tune(const Options& given, Report& report) {
  const auto [status, exit] = tuneOp(withDefaultOp(given), report);
  return report.finish(status, exit);
}

}  // namespace tenon::cli

// `tenon tune`
#include <filesystem>
#include <iomanip>

#include <llvm/ADT/STLExtras.h>

#include "tools/bench/tuned_routes.h"
#include "tools/cli/commands.h"
#include "tools/cli/paths.h"
#include "tools/cli/survey.h"
#include "tools/data/file.h"
#include "tools/data/model.h"

namespace tenon::cli {
namespace {

bool takesWeights(const Op& op, const std::string& type) {
  const std::string& name = op.interface().parameters[findWeightOperands(op).front()].name;
  return llvm::any_of(op.chains(), [&](const Chain& chain) {
    const std::string& written = chain.signature.findParameter(name)->type;
    const TypeParameter* generic = chain.signature.findTypeParameter(written);
    return generic != nullptr ? llvm::is_contained(generic->choices, type) : written == type;
  });
}

// The distinct matrices of a model that the op has a type for.
std::vector<Matrices> listMatrices(const std::string& path, const Op& op, bool isPacked, Report& report) {
  std::vector<Matrices> matrices;
  for (const Model::Weights& weights : readModel(path).weights) {
    const GgufTensor& tensor = weights.tensor;
    const std::string format = tensor.format == nullptr ? "" : std::string(tensor.format->name);
    if (!takesWeights(op, isPacked ? format + "_packed" : format)) {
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

// Gives a candidate's name its route, and fails unless the op's contracts accept it for the request that it won.
TunedRoute resolve(const TokenRange& range, Job& job) {
  const Measurement& winner = range.winner;
  job.resize(dimensionsOf(job.op(), {winner.n, winner.k}, winner.t));
  TypeNames types;
  for (const Operand& operand : job.operands()) {
    if (operand.format != nullptr) types[operand.name()] = job.types().at(operand.name());
  }
  const auto ignore = [](const Candidate&, const Error&) {};
  for (const Choice& choice : listContenders(job.dispatcher(), job.sketch(), /*isSearch=*/true, ignore)) {
    if (nameOf(*choice.candidate).spelling() == winner.candidate())
      return {*choice.candidate->route, types, range, matrixDimensions(job.op())};
  }
  failUsage(winner.candidate(), " is no candidate of ", job.op().name(), " for ", describeWeights(winner),
            " T=", winner.t, "; were the times taken with another --op, --type or --arch, or by another Tenon?");
}

std::vector<TunedRoute> chooseRoutes(std::span<const Measurement> rows, const Options& options, const Op& op, int arch,
                                     Report& report) {
  std::map<decltype(Measurement().weights()), std::vector<Measurement>> byWeights;
  for (const Measurement& row : rows) {
    if (row.isOwn()) byWeights[row.weights()].push_back(row);
  }
  std::map<std::pair<std::string, std::string>, Job> jobs;
  std::vector<TunedRoute> routes;
  for (const auto& [weights, own] : byWeights) {
    const Measurement& first = own.front();
    for (const TokenRange& range : findRanges(own)) {
      Options typed = withFormat(options, op, first.format);
      typed.packed = first.peer == kOwnPackedPeer;
      Job& job = jobs.try_emplace({first.peer, first.format}, typed, report.sources(), arch).first->second;
      routes.push_back(resolve(range, job));
    }
  }
  return routes;
}

void reportRoutes(std::span<const TunedRoute> routes, Report& report) {
  llvm::json::Array listed;
  for (const auto& [route, types, range, dimensions] : routes) {
    const Measurement& winner = range.winner;
    report.line(std::left, std::setw(36), concat(describeWeights(winner), " T=", range.first, "-", range.last),
                std::right, std::fixed, std::setprecision(2), std::setw(9), winner.us, " us  ", winner.candidate());
    listed.push_back(llvm::json::Object{{"types", objectOf(types)},
                                        {"n", winner.n},
                                        {"k", winner.k},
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
  if (!fs::is_directory(fs::absolute(output).parent_path(), ignored))
    failUsage("cannot write ", output, ": there is no such folder");
  if (fs::equivalent(output, general, ignored)) failUsage("-o would replace ", general, ", which the new file needs");
  if (general.starts_with(kBuiltinPrefix) && fs::path(output).filename() == fs::path(general).filename())
    failUsage("-o would hide the built-in ", fs::path(general).filename().string(), ", which the new file needs");
}

}  // namespace

Exit tune(const Options& given, Report& report) {
  Options options = withDefaultOp(given);
  if (!options.file.empty() && !isRouteFile(options.file))
    failUsage("tune takes a route file or --op; name a GGUF file with --model, and join several CSV files with commas");
  const std::string general = options.file.empty() ? findBuiltinOp(report.sources(), options.op) : options.file;
  expectOutput(options.outputFile, general);
  const RouteTable table = readRoutes(report.sources(), general);
  options.everyTuning = true;
  options.check = findReference(table.op.text) != nullptr;
  const Target target(options, /*mayUseGpu=*/options.fromFiles.empty());
  Options plain = options;
  plain.packed = false;
  Job job(plain, report.sources(), target.arch);

  std::vector<Measurement> rows;
  for (const std::string& path : options.fromFiles) llvm::append_range(rows, readCsv(path));
  bool isClean = true;
  if (options.fromFiles.empty()) {
    const std::vector<Matrices> matrices = options.modelFile.empty()
                                               ? parseMatrices(options)
                                               : listMatrices(options.modelFile, job.op(), options.packed, report);
    const std::vector<int64_t> tokens =
        parseTokens(options, {"1", "2", "4", "8", "16", "32", "64", "128", "256", "512"});
    Survey survey(options, report);
    if (!options.check) report.line(table.op.text, " has no reference, so results are not checked");
    survey.run(matrices, tokens, [](Stand& stand, const Record& record, const std::vector<Measurement>& own) {
      while (const std::optional<Duel> duel = nextDuel(own)) {
        const size_t before = own.size();
        stand.measure(duel->t, record, duel->candidates);
        if (own.size() == before) break;  // neither accepts this count
      }
    });
    if (!survey.isComplete()) return report.finish("fault", Exit::Finding);
    rows = survey.rows();
    isClean = survey.isClean();
  }
  const std::vector<TunedRoute> routes = chooseRoutes(rows, options, job.op(), target.arch, report);
  if (routes.empty()) {
    report.line("no candidate has a time and a right result, so nothing was written");
    return report.finish("failed", Exit::Finding);
  }
  const std::string text = spellRouteFile(routes, table, general, options.outputFile, target.arch);
  writeFile(options.outputFile, {std::as_bytes(std::span(text))});
  reportRoutes(routes, report);
  report.line("wrote ", options.outputFile);
  return isClean ? report.finish("ok") : report.finish("failed", Exit::Finding);
}

}  // namespace tenon::cli

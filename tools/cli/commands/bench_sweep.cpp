// `tenon bench` over formats, shapes and the values of one dimension.
#include <filesystem>
#include <iomanip>

#include <llvm/ADT/STLExtras.h>

#include "tools/bench/plot.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/timing/timing_run.h"
#include "tools/data/file.h"

namespace tenon::cli {
namespace {

// For each request, the routes' choice, and the best candidate if that is another.
void listRequests(std::span<const Measurement> rows, Report& report) {
  const auto show = [&](const std::string& head, const Measurement& row) {
    report.line(std::left, std::setw(32), head, std::right, std::fixed, std::setprecision(2), std::setw(9), row.us,
                " us", std::setw(7), row.us / row.floorUs, " x floor  ", row.candidate(),
                row.spillBytes > 0 ? ", spills" : "", row.isGood() ? "" : ", WRONG");
  };
  for (size_t first = 0, end = 0; first < rows.size(); first = end) {
    const Measurement* best = nullptr;
    for (; end < rows.size() && rows[end].weights() == rows[first].weights() && rows[end].t == rows[first].t; ++end) {
      const Measurement& row = rows[end];
      if (row.isTaken && row.us > 0) show(describeRequest(row), row);
      if (row.isGood() && (best == nullptr || row.us < best->us)) best = &row;
    }
    if (best != nullptr && !best->isTaken) show("  the best", *best);
  }
}

llvm::json::Array toJson(std::span<const Panel> panels) {
  llvm::json::Array curves;
  for (const Panel& panel : panels) {
    for (const Curve& curve : panel.curves) {
      llvm::json::Object ratios;
      for (const auto& [t, ratio] : curve.ratios) ratios[std::to_string(t)] = ratio;
      curves.push_back(llvm::json::Object{
          {"format", jsonText(panel.format)}, {"peer", jsonText(curve.label)}, {"ratios", std::move(ratios)}});
    }
  }
  return curves;
}

std::vector<Measurement> readAll(const std::vector<std::string>& paths) {
  std::vector<Measurement> rows;
  for (const std::string& path : paths) llvm::append_range(rows, readCsv(path));
  return rows;
}

// Two runs show in their ops, in their other dimensions, or in two times for one request. Bytes tell nothing between
// token counts, since more tokens touch more experts.
void expectOneSweep(std::span<const Measurement> rows, const std::string& files) {
  std::map<decltype(Measurement().weights()), std::map<int64_t, const Measurement*>> seen;
  const Measurement* first = nullptr;
  for (const Measurement& row : rows) {
    if (!row.isOwn() || !row.isTaken || !row.isGood()) continue;
    if (first == nullptr) first = &row;
    if (!isSameGpu(row.gpu, first->gpu)) failUsage(files, ": the times are of both ", first->gpu, " and ", row.gpu);
    auto& byTokens = seen[row.weights()];
    const Measurement& sibling = byTokens.empty() ? row : *byTokens.begin()->second;
    const Measurement& twin = *byTokens.try_emplace(row.t, &row).first->second;
    if (sibling.op != row.op || first->varied != row.varied || sibling.dimensions != row.dimensions ||
        twin.us != row.us || twin.weightBytes != row.weightBytes)
      failUsage(files, ": ", describeRequest(row), " does not fit the other rows; are they of one run?");
  }
}

void expectFiles(const Options& options) {
  if (!options.fromFiles.empty() && !options.file.empty())
    failUsage("with --from there is nothing to time, so '", options.file, "' is extra; join CSV files with commas");
  std::error_code ignored;
  for (const std::string& path : llvm::concat<const std::string>(options.fromFiles, options.peerFiles)) {
    if (std::filesystem::equivalent(path, options.svgFile, ignored)) failUsage("--svg would replace ", path);
  }
}

void reportPanels(std::span<const Panel> panels, const std::string& gpu, std::span<const Measurement> peers,
                  const Options& options, Report& report) {
  report.line(options.fromFiles.empty() ? "\n" : "", llvm::StringRef(tabulate(panels)).rtrim().str());
  if (!peers.empty() && llvm::none_of(peers, [&](const Measurement& row) { return isSameGpu(row.gpu, gpu); }))
    report.line("no row of ", join(options.peerFiles), " was timed on ", gpu, ", so there are no peers");
  if (options.svgFile.empty()) return;
  const std::string svg = drawSvg(
      panels, concat("Time ÷ floor against ",
                     panels.front().varied == "T" ? "the number of tokens" : panels.front().varied, ", on ", gpu));
  writeText(options.svgFile, svg);
}

}  // namespace

Exit benchSweep(const Options& given, Report& report) {
  expectFiles(given);
  const Options options = withDefaultOp(given);
  const std::vector<Measurement> peers = readAll(options.peerFiles);
  std::vector<Measurement> rows = readAll(options.fromFiles);
  expectOneSweep(rows, join(options.fromFiles));
  bool isClean = true;
  if (options.fromFiles.empty()) {
    const std::vector<Matrices> matrices = parseMatrices(options, report.sources());
    Options plain = options;
    plain.packed = false;
    Job job(plain, report.sources(), kArchitectures.front());
    const std::vector<int64_t> values = parseValues(options, SweepForm(job, options).varied, {"1..64", "512"});
    TimingRun timingRun(options, report);
    timingRun.run(matrices, values);
    rows = timingRun.rows();
    isClean = timingRun.isClean();
    listRequests(rows, report);
    if (llvm::all_of(rows, [](const Measurement& row) { return row.status == Measurement::Status::Refused; }))
      return report.finish("refused", Exit::Refused);
  }
  llvm::append_range(rows, peers);
  const std::vector<Panel> panels = summarize(rows);
  if (panels.empty() && !options.fromFiles.empty())
    failUsage("no time of Tenon's, with its floor, is in ", join(options.fromFiles));
  report.json["curves"] = toJson(panels);
  if (!panels.empty())
    reportPanels(panels, llvm::find_if(rows, std::mem_fn(&Measurement::isOwn))->gpu, peers, options, report);
  return isClean ? report.finish("ok") : report.finish("failed", Exit::Finding);
}

}  // namespace tenon::cli

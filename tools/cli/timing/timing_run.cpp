// Parses the lists of a sweep, compiles for all of it at once, and then times one matrix after another.
#include "tools/cli/timing/timing_run.h"

#include <deque>
#include <future>
#include <iomanip>
#include <iostream>
#include <thread>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Process.h>

#include "tools/cli/request/execution.h"

namespace tenon::cli {
namespace {

constexpr double kHeavy = 4;  // times the floor
constexpr std::chrono::milliseconds kLongestRest{400};

using Status = Measurement::Status;

constexpr std::array<MatrixShape, 5> kBaselineShapes{
    {{12288, 5120}, {7168, 5120}, {5120, 6144}, {5120, 17408}, {4096, 4096}}};
constexpr int64_t kMostValues = 4096;

int64_t parseSize(llvm::StringRef text, const char* option, const char* form, const std::string& item) {
  const std::optional<int64_t> size = toInteger(text.trim().str());
  if (!size || *size < 1 || *size > kMaxExtent)
    failUsage(option, " takes ", form, ", with numbers from 1 to ", kMaxExtent, ", not '", item, "'");
  return *size;
}

// One line of standard error, if that is a terminal.
class ProgressBar {
 public:
  explicit ProgressBar(size_t steps) : steps_(steps) {}
  ProgressBar(const ProgressBar&) = delete;
  ~ProgressBar() { draw(""); }

  void show(size_t done, const std::string& activity) const {
    const size_t filled = kWidth * done / steps_;
    draw(concat("[", std::string(filled, '#'), std::string(kWidth - filled, '.'), "] ", done, "/", steps_, " ",
                activity));
  }

 private:
  static constexpr size_t kWidth = 24;

  static void draw(const std::string& line) {
    if (llvm::sys::Process::StandardErrIsDisplayed()) std::cerr << "\r" << line << "\x1b[K" << std::flush;
  }

  size_t steps_;
};

}  // namespace

Options withDefaultOp(Options options) {
  if (options.file.empty() && options.op.empty()) options.op = "mul_mat";
  if (!options.inputs.empty()) failUsage("--in gives one shape; a sweep makes its own inputs");
  for (const auto& [name, value] : parseAssignments("--set", options.set)) {
    if (llvm::is_contained(kBatchNames, name.substr(name.find('.') + 1)))
      failUsage("--set ", name, ": a sweep has no batch axes; time one request instead");
  }
  return options;
}

std::vector<Matrices> parseMatrices(const Options& options, Sources& sources) {
  Options plain = options;
  plain.packed = false;
  Job job(plain, sources, kArchitectures.front());
  const SweepForm form(job, options);
  if (form.isSplit) {
    if (!options.formats.empty() || !options.shapes.empty())
      failUsage("a sweep of ", job.op().name(), " takes its formats from --type and its shapes from --set");
    job.resize({{form.varied, 0}});
    MatrixShape all;
    for (const size_t index : form.held)
      all = {all.first + job.operands()[index].shape[0], job.operands()[index].shape[1]};
    if (all.first < 1 || all.second < 1) failUsage("the weights are empty, so there is nothing to time");
    return {{"", {all}}};
  }
  std::vector<std::string> items = options.shapes;
  if (form.matrix) {
    const auto& [n, k] = *form.matrix;
    const Assignments set = parseAssignments("--set", options.set);
    if (set.contains(n) != set.contains(k) || (set.contains(n) && !items.empty()))
      failUsage("give either --shapes, or both ", n, " and ", k, " in --set");
    if (items.empty()) items = {set.contains(n) ? set.at(n) + "x" + set.at(k) : "baseline"};
  } else if (!items.empty()) {
    failUsage(job.op().name(), " has no matrix of weights that stays the same while ", form.varied,
              " varies, so its sizes come from --set, not from --shapes");
  }
  std::vector<MatrixShape> shapes(form.matrix ? 0 : 1);
  const auto add = [&](const MatrixShape& shape) {
    if (!llvm::is_contained(shapes, shape)) shapes.push_back(shape);
  };
  for (const std::string& item : items) {
    if (item == "baseline") {
      llvm::for_each(kBaselineShapes, add);
      continue;
    }
    const auto [n, k] = llvm::StringRef(item).split('x');
    add({parseSize(n, "--shapes", "NxK or 'baseline'", item), parseSize(k, "--shapes", "NxK or 'baseline'", item)});
  }
  std::vector<Matrices> matrices;
  for (const std::string& format : options.formats.empty() ? std::vector<std::string>{""} : options.formats) {
    if (llvm::none_of(matrices, [&](const Matrices& each) { return each.format == format; }))
      matrices.push_back({format, shapes});
  }
  return matrices;
}

std::vector<int64_t> parseValues(const Options& options, const std::string& dimension,
                                 const std::vector<std::string>& fallback) {
  const char* option = options.vary.empty() ? "--tokens" : "--vary";
  std::vector<std::string> items = options.tokens;
  for (const llvm::StringRef item : llvm::split(llvm::StringRef(options.vary).split('=').second, ',')) {
    if (!options.vary.empty()) items.push_back(item.str());
  }
  if (!options.vary.empty() && items.empty()) failUsage("--vary takes NAME=VALUES, as in ", dimension, "=1,3-5,8..64");
  const Assignments set = parseAssignments("--set", options.set);
  if (set.contains(dimension) && !items.empty()) failUsage("give either ", option, ", or ", dimension, " in --set");
  if (items.empty()) items = set.contains(dimension) ? std::vector{set.at(dimension)} : fallback;
  std::set<int64_t> values;
  for (const llvm::StringRef item : items) {
    constexpr const char* kForms = "a value, FIRST-LAST for each, or FIRST..LAST to double";
    const bool doubles = item.contains("..");
    const auto [from, to] = item.split(doubles ? ".." : "-");
    const int64_t first = parseSize(from, option, kForms, item.str());
    const int64_t last = from == item ? first : parseSize(to, option, kForms, item.str());
    if (last < first || (!doubles && last - first >= kMostValues))
      failUsage(option, ": a range rises, and has at most ", kMostValues, " counts, unlike '", item.str(), "'");
    for (int64_t value = first; value < last; value += doubles ? value : 1) values.insert(value);
    values.insert(last);
  }
  return {values.begin(), values.end()};
}

std::string describeRequest(const Measurement& row) {
  return concat(row.format, row.peer == kOwnPackedPeer ? "_packed " : " ",
                row.n == 0 ? "" : concat(row.n, "x", row.k, " "), row.varied, "=", row.t);
}

TimingRun::TimingRun(const Options& options, Report& report)
    : options_(options), report_(report), target_(Target::forTiming(options)) {
  report.line("on ", target_.describe());
  report.json["device"] = target_.kind();
  report.json["device_name"] = target_.describe();
}

std::vector<std::unique_ptr<TimedOp>> TimingRun::prepare(const std::vector<Matrices>& matrices,
                                                         std::span<const int64_t> values) {
  Options plain = options_;
  plain.packed = false;
  Job job(plain, report_.sources(), target_);
  const SweepForm form(job, options_);
  if (options_.check) referenceFor(job);
  std::vector<std::future<std::unique_ptr<TimedOp>>> pending;
  pending.reserve(matrices.size());
  for (const Matrices& each : matrices) {
    pending.push_back(std::async(std::launch::async, [&, options = form.withFormat(options_, each.format)] {
      const Gpu context;  // for packing, and for what a failure releases
      return std::make_unique<TimedOp>(options, target_, each, values);
    }));
  }
  // Nothing is timed until all is compiled, since a busy host delays launches.
  std::vector<std::unique_ptr<TimedOp>> timedOps;
  timedOps.reserve(pending.size());
  for (auto& timedOp : pending) timedOps.push_back(timedOp.get());
  return timedOps;
}

void TimingRun::run(const std::vector<Matrices>& matrices, std::span<const int64_t> values, const FollowUp& followUp) {
  size_t steps = 0;
  for (const Matrices& each : matrices) steps += each.shapes.size() * values.size();
  const ProgressBar progress(steps);
  progress.show(0, "compiling");
  if (!options_.csvFile.empty()) {
    csv_.open(options_.csvFile);
    if (!(csv_ << csvHeader() << std::flush)) failUsage("cannot write ", options_.csvFile);
  }
  const auto start = std::chrono::steady_clock::now();
  const std::vector<std::unique_ptr<TimedOp>> timedOps = prepare(matrices, values);
  const auto prepared = std::chrono::steady_clock::now();
  Floor floor(report_.sources(), target_);
  std::deque<TimedCase> cases;
  for (const auto& [each, timedOp] : llvm::zip(matrices, timedOps)) {
    for (const MatrixShape& shape : each.shapes) cases.emplace_back(options_, target_, *timedOp, shape, floor);
  }
  try {
    for (TimedCase& timedCase : cases) timedCase.timeFloors(values);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // It comes again below, after the rows that it leaves possible.
  }
  size_t done = 0;
  try {
    for (; !cases.empty(); cases.pop_front()) {
      std::vector<Measurement> own;
      const Record record = [&](const Measurement& row, const std::string& problem) {
        add(own.emplace_back(row), problem);
        progress.show(done, describeRequest(row));
      };
      const auto begun = std::chrono::steady_clock::now();
      for (const int64_t t : values) {
        cases.front().measure(t, record);
        ++done;
      }
      if (followUp) followUp(cases.front(), record, own);
      // Heavy work lowers the GPU's clock for a while, which would slow the next case's first candidates.
      if (llvm::any_of(own, [](const Measurement& row) { return row.us > kHeavy * row.floorUs; }))
        std::this_thread::sleep_for(
            std::min<std::chrono::nanoseconds>(kLongestRest, 4 * (std::chrono::steady_clock::now() - begun)));
    }
  } catch (const Error& error) {
    if (rows_.empty()) throw;
    isComplete_ = false;
    report_.line("stopped after ", describeRequest(rows_.back()), ": ", error.what());
    problems_.push_back(llvm::json::Object{{"status", "stopped"}, {"message", jsonText(error.what())}});
  }
  const auto seconds = [](auto span) { return std::chrono::duration<double>(span).count(); };
  report_.line(std::fixed, std::setprecision(1), seconds(prepared - start), " s to compile and make weights, ",
               seconds(std::chrono::steady_clock::now() - prepared), " s to time ", rows_.size(), " candidates");
  report_.json["problems"] = std::move(problems_);
}

void TimingRun::add(const Measurement& row, const std::string& problem) {
  rows_.push_back(row);
  if (csv_.is_open() && !(csv_ << toCsv(row) << std::flush)) failUsage("cannot write ", options_.csvFile);
  if (problem.empty()) return;
  const std::string who = row.status == Status::Refused ? "" : " " + row.candidate();
  const std::string where = concat(describeRequest(row), who);
  problems_.push_back(llvm::json::Object{
      {"status", std::string(nameOf(row.status))}, {"request", where}, {"message", jsonText(problem)}});
  // The same candidate usually fails at every size.
  if (reported_.insert(concat(row.peer, row.format, who, nameOf(row.status), who.empty() ? problem : "")).second)
    report_.line(nameOf(row.status), ": ", where, ": ", problem);
}

bool TimingRun::isClean() const {
  return isComplete_ && llvm::none_of(rows_, [](const Measurement& row) {
           return row.status == Status::Wrong || row.status == Status::Failed;
         });
}

}  // namespace tenon::cli

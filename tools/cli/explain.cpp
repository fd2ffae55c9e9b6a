// `tenon explain`
#include "tools/cli/commands.h"
#include "tools/cli/job.h"
#include "tools/cli/target.h"

namespace tenon::cli {
namespace {

const char* outcomeOf(const Verdict& verdict) {
  if (verdict.failures.empty()) return "taken";
  return verdict.isWanted ? "refused" : "not wanted";
}

llvm::json::Object reportVerdict(const Verdict& verdict, Report& report) {
  const Instance& instance = verdict.candidate->instance;
  const Location& route = verdict.candidate->route->when.location;
  report.line("  ", outcomeOf(verdict), ": ", instance.spelling(),
              route.line > 0 ? concat("  (", route.file, ":", route.line, ")") : "");
  for (const Failure& failure : verdict.failures) {
    report.line("      ", tenon::describe(failure.predicate.location), ": ",
                verdict.isWanted ? describe(failure)
                                 : concat(failure.predicate.text, " is false for ", failure.describeValues()));
  }
  return llvm::json::Object{{"kernel", instance.kernel},
                            {"tuning", objectOf(instance.tuning)},
                            {"line", route.line},
                            {"outcome", outcomeOf(verdict)},
                            {"failed", toJson(verdict.failures)}};
}

}  // namespace

Exit explain(const Options& options, Report& report) {
  // With --arch the question is about that architecture, whatever GPU is here.
  const Target target(options, /*mayUseGpu=*/options.arch.empty() || options.device == "cuda");
  Job job(options, report.sources(), target.arch);
  const std::vector<Argument> request = job.sketch();
  report.line(job.describe(report), " on ", target.describe());
  report.json["device"] = target.kind();
  const Explanation explanation = job.dispatcher().explain(request);
  llvm::json::Array routes;
  for (const Verdict& verdict : explanation.verdicts) routes.push_back(reportVerdict(verdict, report));
  report.json["routes"] = std::move(routes);

  const Choice choice = job.dispatcher().route(request);
  if (!choice) return reportRefusal(job, explanation, report);
  describeChoice(*choice.candidate, report);
  report.json["grid"] = llvm::json::Array(choice.grid);
  report.line("      grid(", join(choice.grid), ")");
  return report.finish("ok");
}

}  // namespace tenon::cli

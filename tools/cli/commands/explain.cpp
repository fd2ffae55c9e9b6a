// `tenon explain`
#include <algorithm>

#include "tools/cli/commands/commands.h"
#include "tools/cli/request/job.h"
#include "tools/cli/request/target.h"

namespace tenon::cli {
namespace {

llvm::StringRef outcomeOf(const Verdict& verdict) {
  if (verdict.failures.empty()) return "taken";
  return verdict.isWanted ? "refused" : "not wanted";
}

std::string placeOf(const Route& route) {
  const Location& location = route.when.location;
  return location.line > 0 ? concat("  (", location.file, ":", location.line, ")") : "";
}

void printRoutes(const Explanation& explanation, const std::string& indent, Report& report);

// Several tunings of one route with one outcome: what they have in common, and each failure once.
void printVerdicts(std::span<const Verdict> verdicts, const std::string& indent, Report& report) {
  Instance common = verdicts.front().candidate->instance;
  std::vector<std::string> reasons;
  for (const Verdict& verdict : verdicts) {
    const Values& tuning = verdict.candidate->instance.tuning;
    std::erase_if(common.tuning, [&](const auto& entry) { return tuning.at(entry.first) != entry.second; });
    for (const Failure& failure : verdict.failures) {
      std::string reason =
          concat(tenon::describe(failure.predicate.location), ": ",
                 verdict.isWanted ? describe(failure)
                                  : concat(failure.predicate.text, " is false", failure.values.empty() ? "" : " for ",
                                           failure.describeValues()));
      if (std::ranges::count(reasons, reason) == 0) reasons.push_back(std::move(reason));
    }
  }
  report.line(indent, "  ", outcomeOf(verdicts.front()).str(), ": ", common.spelling(),
              verdicts.size() > 1 ? concat(", in ", verdicts.size(), " tunings") : "",
              placeOf(*verdicts.front().candidate->route));
  for (const std::string& reason : reasons) report.line(indent, "      ", reason);
  for (const Explanation& call : verdicts.back().calls) {
    report.line(indent, "    a call of ", call.op->name());
    printRoutes(call, indent + "    ", report);
  }
}

void printRoutes(const Explanation& explanation, const std::string& indent, Report& report) {
  const Op& op = *explanation.op;
  std::span<const Verdict> verdicts = explanation.verdicts;
  for (const Route& route : op.table().routes) {
    if (verdicts.empty()) return;
    if (op.tuningsOf(route).empty()) {
      report.line("  not wanted: ", route.kernel.text, placeOf(route));
      report.line("      it has no tuning with the values of --set");
    }
    while (!verdicts.empty() && verdicts.front().candidate->route == &route) {
      const auto end = std::ranges::find_if(verdicts, [&](const Verdict& each) {
        return each.candidate->route != &route || outcomeOf(each) != outcomeOf(verdicts.front());
      });
      printVerdicts({verdicts.begin(), end}, indent, report);
      verdicts = {end, verdicts.end()};
    }
  }
}

void printLaunches(const Choice& choice, Request request, Report& report) {
  const std::vector<Instance>& steps = choice.candidate->steps;
  std::vector<int64_t> numbers(choice.candidate->schedule->size());
  choice.candidate->schedule->compute(request, numbers);
  for (size_t i = 0; i < steps.size(); ++i)
    report.line("      grid(", join(Schedule::gridOf(i, numbers)), ")",
                steps.size() > 1 ? "  " + steps[i].spelling() : "");
  if (choice.workspaceBytes > 0) report.line("      a workspace of ", choice.workspaceBytes, " bytes");
}

llvm::json::Object objectFor(const Verdict& verdict) {
  const Instance& instance = verdict.candidate->instance;
  llvm::json::Object object{{"kernel", instance.kernel},
                            {"tuning", objectOf(instance.tuning)},
                            {"line", verdict.candidate->route->when.location.line},
                            {"outcome", outcomeOf(verdict)},
                            {"failed", toJson(verdict.failures)}};
  llvm::json::Array calls;
  for (const Explanation& call : verdict.calls) {
    llvm::json::Array routes;
    for (const Verdict& each : call.verdicts) routes.push_back(objectFor(each));
    calls.push_back(llvm::json::Object{{"op", jsonText(call.op->name())}, {"routes", std::move(routes)}});
  }
  if (!calls.empty()) object["calls"] = std::move(calls);
  return object;
}

}  // namespace

Exit explain(const Options& options, Report& report) {
  // With --arch the question is about that architecture, whatever GPU is here.
  const Target target(options, /*mayUseGpu=*/options.arch.empty() || options.device == "cuda");
  Job job(options, report.sources(), target);
  const std::vector<Argument> request = job.sketch();
  report.line(job.describe(report), " on ", target.describe());
  report.json["device"] = target.kind();
  const Explanation explanation = job.dispatcher().explain(request);
  printRoutes(explanation, "", report);
  llvm::json::Array routes;
  for (const Verdict& verdict : explanation.verdicts) routes.push_back(objectFor(verdict));
  report.json["routes"] = std::move(routes);

  const Choice choice = job.dispatcher().route(request);
  if (!choice) return reportRefusal(job, explanation, report);
  describeChoice(*choice.candidate, report);
  report.json["grid"] = llvm::json::Array(choice.grid);
  report.json["workspace_bytes"] = choice.workspaceBytes;
  printLaunches(choice, request, report);
  return report.finish("ok");
}

}  // namespace tenon::cli

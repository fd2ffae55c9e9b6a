// Puts a job, and the dispatcher's answer to it, in a report.
#include <llvm/ADT/STLExtras.h>

#include "tools/cli/request/job.h"

namespace tenon::cli {

std::string Job::describe(Report& report) const {
  TypeNames types;
  std::vector<std::string> parts;
  for (const Operand& operand : operands_) {
    types[operand.name()] = types_.at(operand.name());
    if (operand.format != nullptr)
      parts.push_back(operand.name() + " " + tenon::describe(*operand.format, operand.shape));
  }
  report.json["op"] = jsonText(op().name());
  report.json["types"] = objectOf(types);
  report.json["values"] = objectOf(values_);
  return concat(op().name(), "(", join(parts), ")",
                isDirect_ || tuning_.empty() ? "" : " with " + spellValues(tuning_));
}

void describeChoice(const Candidate& candidate, Report& report) {
  report.json["kernel"] = candidate.instance.kernel;
  report.json["tuning"] = objectOf(candidate.instance.tuning);
  llvm::json::Array steps;
  for (const Instance& step : candidate.steps)
    steps.push_back(llvm::json::Object{
        {"kernel", step.kernel}, {"types", objectOf(step.types)}, {"tuning", objectOf(step.tuning)}});
  report.json["steps"] = std::move(steps);
}

Exit reportRefusal(Job& job, const Explanation& explanation, Report& report) {
  const auto isLimit = [](const Failure& failure) { return failure.predicate.rule == Rule::LaunchLimit; };
  for (const Verdict& verdict : explanation.verdicts) {
    if (!job.isDirect() || !explanation.failures.empty() || !llvm::all_of(verdict.failures, isLimit)) continue;
    describeChoice(*verdict.candidate, report);
    return report.fault(diagnose(verdict.failures.front()));
  }
  return report.refused(job.op().name(), explanation.refusal());
}

}  // namespace tenon::cli

// Reads that from the op's declaration, or from the shapes of its operands.
#include "tools/cli/timing/sweep_form.h"

#include <llvm/ADT/STLExtras.h>

#include "tools/cli/timing/weights.h"

namespace tenon::cli {
namespace {

std::string findVaried(const Op& op, const Options& options) {
  if (options.vary.empty()) {
    if (op.knowsDimension(op.table().tokens())) return op.table().tokens();
    failUsage(op.name(), " has no dimension of tokens, so name one to vary, as in --vary ",
              op.interface().dimensions.empty() ? "K" : op.interface().dimensions.back().name, "=256..4096");
  }
  const std::string name = llvm::StringRef(options.vary).split('=').first.trim().str();
  if (!op.knowsDimension(name))
    failUsage("--vary: '", name, "' is no dimension of ", op.name(), ", which has ",
              join(op.interface().dimensions, ", ", &Dimension::name));
  return name;
}

}  // namespace

SweepForm::SweepForm(Job& job, const Options& options) : varied(findVaried(job.op(), options)), held(findWeights(job)) {
  const Signature& interface = job.op().interface();
  const std::vector<Parameter>& parameters = interface.parameters;
  const auto isInput = [](const Parameter& each) { return isView(each) && each.access == Access::In; };
  if (const auto input = llvm::find_if(parameters, isInput); held.empty() && input != parameters.end())
    typed = {input->name};
  for (const size_t index : held) {
    if (Operand{&parameters[index]}.writtenShape() == Operand{&parameters[held.front()]}.writtenShape())
      typed.push_back(parameters[index].name);
  }
  const Assignments fills = parseAssignments("--fill", options.fills);
  const auto changes = [&](size_t index) {
    return fills.contains(parameters[index].name) ||
           llvm::any_of(parameters[index].shape, [&](const Expr& extent) { return job.follows(extent, varied); });
  };
  if (llvm::any_of(held, changes)) held.clear();
  if (held.empty() || parameters[held.front()].shape.size() < 2) return;
  const std::span last = std::span(parameters[held.front()].shape).last(2);
  const auto isDimension = [&](const Expr& each) { return each.isName() && interface.hasDimension(each.text); };
  if (llvm::all_of(last, isDimension) && last[0].text != last[1].text) matrix = {last[0].text, last[1].text};
  isSplit =
      last[0].text == "+" && llvm::all_of(held, [&](size_t index) { return parameters[index].shape.size() == 2; });
}

Values SweepForm::dimensionsAt(const MatrixShape& shape, int64_t value) const {
  if (!matrix) return {{varied, value}};
  return {{matrix->front(), shape.first}, {matrix->back(), shape.second}, {varied, value}};
}

Options SweepForm::withFormat(Options options, const std::string& format) const {
  if (format.empty() || isSplit) return options;
  for (const std::string& name : typed) options.types.push_back(concat(name, "=", format));
  return options;
}

}  // namespace tenon::cli

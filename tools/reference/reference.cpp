// Finds a reference, compiles it for the operands' types, and runs it on each slice of a batch.
#include "tools/reference/reference.h"

#include "compiler/frontend/op.h"
#include "runtime/library.h"
#include "tools/reference/machine.h"
#include "tools/reference/slice.h"

namespace tenon {

using reference::Slice;

Reference::Reference(const Program& program, const ast::Op& op, std::unique_ptr<LoadedOp> own)
    : own_(std::move(own)), program_(program), op_(op), declaration_(declarationOf(program, op)) {}

std::unique_ptr<Reference> Reference::find(Sources& sources, const LoadedOp& loaded) {
  const RouteTable& table = loaded.op().table();
  if (const ast::Op* op = findDeclaration(loaded.program(), table)) {
    const bool fits = table.declaration || table.op.location.line > 0;
    return op->hasBody && fits ? std::make_unique<Reference>(loaded.program(), *op) : nullptr;
  }
  const std::string routes = table.op.location.line > 0 ? sources.findBuiltin(table.op.text + ".yaml") : "";
  if (routes.empty()) return nullptr;
  auto own =
      std::make_unique<LoadedOp>(sources, withSources(readRoutes(sources, routes), loaded.program().filesThatAdd()));
  const Program& program = own->program();
  const ast::Op* op = findDeclaration(program, own->table());
  return op != nullptr && op->hasBody ? std::make_unique<Reference>(program, *op, std::move(own)) : nullptr;
}

const Reference& builtinReference(const std::string& op) {
  static std::mutex mutex;
  static Sources sources(builtinLibrary());
  static std::map<std::string, std::pair<std::unique_ptr<LoadedOp>, std::unique_ptr<Reference>>> known;
  const std::scoped_lock lock(mutex);
  auto& [loaded, reference] = known[op];
  if (!loaded) {
    loaded = std::make_unique<LoadedOp>(sources, readRoutes(sources, findBuiltinOp(sources, op)));
    reference = Reference::find(sources, *loaded);
  }
  if (!reference) failUsage(op, " has no reference");
  return *reference;
}

// A format that the program does not know is read as its decoded values.
const reference::Routine& Reference::routineFor(const NamedTensors& operands, ReferencePart part) const {
  TypeNames types;
  for (const Parameter& parameter : signature_.parameters) {
    const std::string type(reference::operandNamed(operands, parameter.name).format->name);
    if (signature_.findTypeParameter(parameter.type) != nullptr)
      types.try_emplace(parameter.type, program_.storageOf(type) ? type : "f32");
  }
  const std::scoped_lock lock(mutex_);
  if (!routines_.contains({types, part})) {
    Compiler compiler(program_);
    routines_.emplace(std::pair(types, part), reference::translate(compiler.reference(op_, types, part).module()));
  }
  return routines_.at({types, part});
}

Comparison Reference::check(const NamedTensors& operands) const {
  const reference::Routine& routine = routineFor(operands, ReferencePart::Check);
  std::map<std::string, Tally> tallies;
  std::map<std::string, Shape> shapes;
  for (int64_t index = 0, count = Slice::countIn(signature_, operands); index < count; ++index) {
    Slice slice(program_, signature_, operands, index);
    if (const std::optional<Diagnostic> fault = reference::run(routine, slice.inputs())) {
      const bool isOutside = fault->rule == Rule::ContractMismatch && fault->notes.empty();
      if (!isOutside && fault->rule != Rule::Assertion) throw Error(*fault);
      return {.passed = false,
              .message = concat(fault->message, ", at ", describe(fault->location)),
              .isOutside = isOutside};
    }
    for (const reference::Array* output : slice.outputs()) {
      const auto unwritten = std::ranges::find(output->limits, reference::kUnwritten);
      if (unwritten != output->limits.end() && !output->isJudged) {
        fail(Rule::UnwrittenOutput, signature_.findParameter(output->name)->location, "the reference leaves value ",
             unwritten - output->limits.begin(), " of '", output->name, "' unwritten");
      }
      const auto unlimited = std::ranges::find(output->limits, reference::kNoLimit);
      if (unlimited != output->limits.end() && output->holdsFloats && std::isinf(output->accuracy) &&
          !output->isJudged) {
        fail(Rule::Type, signature_.findParameter(output->name)->location, "nothing limits value ",
             unlimited - output->limits.begin(), " of '", output->name,
             "': its accuracy is infinity, so it needs a 'within'");
      }
      Shape& shape = shapes[output->name] = operands.at(output->name).shape;
      if (!shape.empty()) shape.back() = output->shape.back();  // of a format, in units
      const Tally tally = reference::tally(*output, index * std::ssize(output->cells));
      if (const auto [all, isFirst] = tallies.try_emplace(output->name, tally); !isFirst) all->second.merge(tally);
    }
  }
  Comparison worst{.message = op_.judge ? "the judge accepts the outputs" : "there are no outputs"};
  for (const auto& [name, tally] : tallies) {
    const auto badness = [](const Comparison& each) {
      return std::tuple(!each.passed, each.outputs > 0, each.worst.share, each.relativeError);
    };
    if (Comparison each = tally.finish(name, shapes.at(name)); badness(each) > badness(worst)) worst = std::move(each);
  }
  return worst;
}

HostTensor Reference::choose(const NamedTensors& operands, const std::string& output) const {
  Slice slice(program_, signature_, operands, 0);
  if (const std::optional<Diagnostic> fault =
          reference::run(routineFor(operands, ReferencePart::Choice), slice.inputs()))
    throw Error(*fault);
  const std::vector<const reference::Array*> outputs = slice.outputs();
  const auto chosen = std::ranges::find(outputs, output, &reference::Array::name);
  if (chosen == outputs.end() || (*chosen)->holdsFloats)
    fail(Rule::Type, op_.location, "the op's 'choose' writes no ids to '", output, "'");
  std::vector<double> ids;
  for (const double cell : (*chosen)->cells) ids.push_back(static_cast<double>(std::bit_cast<int64_t>(cell)));
  return encodeTensor(formatOf(Element::I32), (*chosen)->shape, ids);
}

}  // namespace tenon

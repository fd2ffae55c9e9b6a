// Reads a job's op, types and values from options and input files.
#include "tools/cli/request/job.h"

#include <algorithm>
#include <iostream>
#include <mutex>
#include <set>
#include <utility>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "compiler/frontend/entry.h"
#include "dispatcher/invariance.h"
#include "dispatcher/optional_axis.h"
#include "tools/cli/request/inputs.h"
#include "tools/cli/request/target.h"
#include "tools/pack/packer.h"

namespace tenon::cli {
namespace {

bool isRead(const Parameter& parameter) { return isView(parameter) && parameter.access != Access::Out; }

void addOnce(std::vector<std::string>& names, const std::string& name) {
  if (!llvm::is_contained(names, name)) names.push_back(name);
}

// Some route must be able to take the tuning values that were set.
void expectRoute(const Op& op, const Values& tuning) {
  if (llvm::any_of(op.table().routes, [&](const Route& route) { return !op.tuningsOf(route).empty(); })) return;
  for (const auto& [name, value] : tuning) {
    std::set<int64_t> listed;
    for (const auto& [kernel, signature] : op.signatures()) {
      if (!signature.hasTuning(name)) continue;
      for (const Values& each : signature.listTunings()) listed.insert(each.at(name));
    }
    if (!listed.contains(value))
      failUsage("--set: ", op.name(), " lists no tuning with ", name, "=", value, "; ", name, " can be ", join(listed));
  }
  failUsage("--set: no route of ", op.name(), " has a tuning with ", spellValues(tuning));
}

// W, or without one the type parameters of which some kernel takes packed forms.
std::set<std::string> listWeightTypes(const Op& op, const Program& program) {
  if (op.hasTypeParameter("W")) return {"W"};
  std::set<std::string> names;
  for (const Chain& chain : op.chains()) {
    for (const TypeParameter& parameter : chain.signature.typeParameters) {
      if (!program.baseOf(parameter.choices.back()).empty()) names.insert(parameter.name);
    }
  }
  if (names.empty()) failUsage("--packed packs the operands of the type W, and ", op.name(), " has no W");
  return names;
}

// `given`, with the packed form of its type in `types` for each of those, and for each operand of such a type.
TypeNames packWeights(const Op& op, const Program& program, const TypeNames& types, TypeNames given) {
  for (const std::string& name : listWeightTypes(op, program)) {
    const std::string& stored = types.at(name);
    const std::string packed = program.baseOf(stored).empty() ? stored + "_packed" : stored;
    if (!program.storageOf(packed)) {
      failUsage("--packed: ", name, " is ", stored, ", of which ", op.name(),
                " knows no packed form; name another type, as in --type ", name, "=f16");
    }
    given[name] = packed;
    for (const Chain& chain : op.chains()) {
      for (const Parameter& parameter : chain.signature.parameters) {
        if (parameter.type == name && types.contains(parameter.name) && types.at(parameter.name) == stored)
          given[parameter.name] = packed;
      }
    }
  }
  return given;
}

// A launch passes only scalars, vectors and views.
void expectNoStruct(const Program& program, const Signature& entry) {
  const ast::Codec* codec = program.codecOfEntry(entry.name);
  for (const Parameter& parameter : entry.parameters) {
    const auto isIt = [&](const ast::Member& member) {
      return std::holds_alternative<ast::Struct>(member) && ast::nameOf(member) == parameter.type;
    };
    const bool isStruct = program.find<ast::Struct>(parameter.type) != nullptr ||
                          (codec != nullptr && llvm::any_of(codec->members, isIt));
    if (!isStruct || program.entry(entry.name).isKernel) continue;
    failUsage(entry.name, parameter.name == kResultName ? " returns" : " takes", " the struct ", parameter.type,
              ", so it cannot run alone; call it from a kernel or from another motif");
  }
}

}  // namespace

Job::Job(const Options& options, Sources& sources, Device device)
    : set_(parseAssignments("--set", options.set)), sources_(&sources) {
  loadOp(options, sources);
  packer_ = std::make_shared<Packer>(sources, device.arch, &kernelCache(), loaded_->program().filesThatAdd());
  expectNoStruct(loaded_->program(), op().interface());
  for (const Parameter& parameter : op().interface().parameters) {
    Operand& operand = operands_.emplace_back(Operand{&parameter});
    for (const Chain& chain : op().chains()) {
      const Parameter* own = chain.signature.findParameter(parameter.name);
      operand.isDistinct = operand.isDistinct || own->isDistinct;
      operand.isSorted = operand.isSorted || own->isSorted;
    }
  }
  readInputs(options);
  chooseTypes(options);
  readValues(options);
  readFills(options);
  dispatcher_.emplace(op(), types_, device);
}

void Job::loadOp(const Options& options, Sources& sources) {
  if (options.file.empty() == options.op.empty())
    failUsage("name either a .tn file, a route file, or a built-in op with --op");
  const llvm::StringRef file = options.file;
  isDirect_ = !file.empty() && !file.ends_with_insensitive(".yaml") && !file.ends_with_insensitive(".yml");
  RouteTable table = isDirect_ ? routeTo(sources, options.file, options.entry)
                               : readRoutes(sources, file.empty() ? findBuiltinOp(sources, options.op) : options.file);
  // A command may load its op many times.
  static std::once_flag warned;
  if (table.warning) std::call_once(warned, [&] { std::cerr << sources.render(*table.warning); });
  table = withSources(std::move(table), options.uses);
  if (options.batchInvariant) {
    if (!options.entry.empty()) failUsage("--entry ignores the routes, so it cannot go with --batch-invariant");
    table = batchInvariant(LoadedOp(sources, std::move(table)).table());
  }
  if (!isDirect_ && !options.entry.empty()) keepRoutesTo(table, options.entry);
  if (!isDirect_ && options.everyTuning) addEveryTuning(table);
  Values integers;
  for (const auto& [name, text] : set_) {
    if (const std::optional<int64_t> value = toInteger(text)) integers[name] = *value;
  }
  loaded_ = std::make_unique<LoadedOp>(sources, std::move(table), std::move(integers));
  if (options.batchInvariant && !op().knowsDimension(op().table().tokens()))
    failUsage("--batch-invariant needs an op with a dimension ", op().table().tokens(), ", and ", op().name(),
              " has none");
}

const Reference* Job::reference() {
  if (!reference_) reference_ = Reference::find(*sources_, *loaded_);
  return reference_->get();
}

const OpDeclaration* Job::declaration() {
  if (op().table().declaration) return op().table().declaration.get();
  const auto isOperand = [&](const Weights& each) { return op().interface().findParameter(each.operand) != nullptr; };
  return reference() != nullptr && llvm::all_of(reference()->declaration().weights, isOperand)
             ? &reference()->declaration()
             : nullptr;
}

void Job::readInputs(const Options& options) {
  const Assignments inputs = parseAssignments("--in", options.inputs);
  expectNames("--in", inputs, namesOf(op().interface(), isRead), "inputs of " + op().name());
  const Assignments types = parseAssignments("--type", options.types);
  for (Operand& operand : operands_) {
    if (!inputs.contains(operand.name())) continue;
    const auto given = types.find(types.contains(operand.name()) ? operand.name() : operand.parameter->type);
    const bool isBf16 =
        findFormat(given != types.end() ? given->second : operand.parameter->type) == &formatOf(Element::BF16);
    HostTensor tensor = readInput(inputs.at(operand.name()), isBf16 ? RawPairs::Bf16 : RawPairs::Unknown);
    const int rank = static_cast<int>(tensor.shape.size());
    const bool isBytes = tensor.format->element == Element::U8 && rank == 1 && operand.parameter->shape.size() >= 2;
    if (const int axis = omittedAxis(*operand.parameter, rank); axis < rank)
      tensor.shape.insert(tensor.shape.begin() + axis, 1);
    (isBytes ? operand.planes : operand.file) = tensor;
    const int64_t batchAxes = std::ssize(tensor.shape) - std::ssize(operand.parameter->shape);
    if (isBytes || (batchAxes >= 0 && batchAxes <= std::ssize(batchNamesOf(operand)))) continue;
    failUsage(operand.name(), " has the shape ", operand.writtenShape(), ", but ", inputs.at(operand.name()), " holds ",
              tenon::describe(*tensor.format, tensor.shape));
  }
}

void Job::chooseTypes(const Options& options) {
  TypeNames given = parseAssignments("--type", options.types);
  std::vector<std::string> known = namesOf(op().interface(), [](const Parameter&) { return true; });
  for (const auto& [name, type] : op().firstTypes()) addOnce(known, name);
  expectNames("--type", given, known, "operands and type parameters of " + op().name());
  for (auto& [name, type] : given) {
    if (loaded_->program().storageOf(type)) continue;
    const std::vector<std::string> types = loaded_->program().typeNames();
    const auto same = llvm::find_if(types, [&](llvm::StringRef each) { return each.equals_insensitive(type); });
    const Format* format = findFormat(type);
    if (same == types.end() && format == nullptr)
      failUsage("--type: unknown type '", type, "' for ", name, "; the types are ", join(types));
    type = same != types.end() ? *same : std::string(format->name);
  }
  TypeNames ofFiles;
  for (const Operand& operand : operands_) {
    if (!operand.file) continue;
    // NumPy's integers have 64 bits by default, so they stand for i32 where nothing takes i64.
    const TypeParameter* generic = op().interface().findTypeParameter(operand.parameter->type);
    const bool takesWide =
        generic != nullptr ? llvm::is_contained(generic->choices, "i64") : operand.parameter->type == "i64";
    ofFiles[operand.name()] =
        operand.file->format->element == Element::I64 && !takesWide ? "i32" : operand.file->format->name;
  }
  types_ = op().completeTypes(given, ofFiles);
  if (options.packed) types_ = op().completeTypes(packWeights(op(), loaded_->program(), types_, given), ofFiles);
}

std::vector<std::string> Job::batchNamesOf(const Operand& operand) const {
  const Batching batching = op().batchingOf(operand.name());
  std::vector<std::string> names;
  for (const std::string_view axis : kBatchNames) {
    if (batching != Batching::None)
      names.push_back(concat(batching == Batching::Full ? "" : operand.name() + ".", axis));
  }
  return names;
}

void Job::readValues(const Options& options) {
  const Signature& interface = op().interface();
  std::vector<std::string> known = namesOf(interface, std::not_fn(isView));
  for (const Dimension& dimension : interface.dimensions) known.push_back(dimension.name);
  for (const auto& [kernel, signature] : op().signatures()) {
    for (const Tuning& tuning : signature.tunings) {
      for (const std::string& name : tuning.names) addOnce(known, name);
    }
  }
  for (const Operand& operand : operands_) {
    for (const std::string& name : batchNamesOf(operand)) addOnce(known, name);
  }
  expectNames("--set", set_, known, "dimensions, scalar parameters and tuning values of " + op().name());

  for (const auto& [name, text] : set_) {
    if (interface.hasDimension(name) && interface.hasDimension(text)) {
      if (set_.contains(text) && interface.hasDimension(set_.at(text)))
        failUsage("--set ", name, "=", text, ": ", text, " is itself set to a dimension");
      ties_[name] = text;
    } else if (interface.findParameter(name) == nullptr) {
      (op().hasTuning(name) ? tuning_ : values_)[name] = parseInteger(name, text);
    }
  }
  expectRoute(op(), tuning_);

  const Assignments strides = parseAssignments("--stride", options.strides);
  const Assignments offsets = parseAssignments("--offset", options.offsets);
  expectNames("--stride", strides, namesOf(interface, [](const Parameter& each) { return each.shape.size() > 1; }),
              "views with several axes of " + op().name());
  expectNames("--offset", offsets, namesOf(interface, isView), "views of " + op().name());
  for (Operand& operand : operands_) {
    const std::string& name = operand.name();
    if (strides.contains(name)) operand.placement.stride = parseInteger("the stride of " + name, strides.at(name));
    if (offsets.contains(name)) operand.placement.offset = parseInteger("the offset of " + name, offsets.at(name));
    if (operand.placement.offset < 0) failUsage("the offset of ", name, " is negative");
    if (const std::optional<double> fallback = operand.parameter->fallback;
        !isView(*operand.parameter) && (fallback || set_.contains(name))) {
      operand.scalar =
          set_.contains(name) ? parseScalar(name, set_.at(name), types_.at(name)) : wordOf(*fallback, types_.at(name));
      if (types_.at(name) == "int") values_[name] = operand.scalar;
    }
    if (!operand.file) continue;
    std::vector<std::string> axes = batchNamesOf(operand);
    for (const Expr& extent : operand.parameter->shape)
      axes.push_back(extent.isName() && interface.hasDimension(extent.text) ? extent.text : "");
    for (const auto& [axis, actual] : llvm::zip(llvm::reverse(axes), llvm::reverse(operand.file->shape))) {
      // Two files that disagree are the dispatcher's to refuse.
      if (!axis.empty() && values_.try_emplace(axis, actual).first->second != actual && set_.contains(axis))
        failUsage("--set says ", axis, " = ", set_.at(axis), ", but the file of ", name, " has ", actual);
    }
  }
  followTies();
  const Assignments fills = parseAssignments("--fill", options.fills);
  for (const Dimension& dimension : interface.dimensions) {
    if (isOptionalDimension(dimension.name)) values_.try_emplace(dimension.name, 1);
    const Parameter& owner = interface.parameters[dimension.parameter];
    if (owner.fallback && !fills.contains(owner.name)) values_.try_emplace(dimension.name, 0);
  }
}

void Job::readFills(const Options& options) {
  const Assignments fills = parseAssignments("--fill", options.fills);
  expectNames("--fill", fills, namesOf(op().interface(), isRead), "inputs of " + op().name());
  for (Operand& operand : operands_) {
    const std::string& name = operand.name();
    if (!fills.contains(name)) continue;
    if (operand.file || operand.planes) failUsage(name, " has both --in and --fill; give one of them");
    // A format quantizes its values from f32.
    const std::string type = findElement(types_.at(name)) ? types_.at(name) : "f32";
    operand.fill = parseScalar(name, fills.at(name), type);
  }
}

}  // namespace tenon::cli

// Works out a request from options and input files.
#include "tools/cli/job.h"

#include <algorithm>
#include <set>
#include <utility>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/MathExtras.h>

#include "compiler/frontend/entry.h"
#include "dispatcher/invariance.h"
#include "tools/cli/inputs.h"
#include "tools/pack/packer.h"

namespace tenon::cli {
namespace {

template <class Keep>
std::vector<std::string> namesOf(const Signature& signature, Keep keep) {
  std::vector<std::string> names;
  for (const Parameter& parameter : signature.parameters) {
    if (keep(parameter)) names.push_back(parameter.name);
  }
  return names;
}

bool isView(const Parameter& parameter) { return !parameter.shape.empty(); }

bool isRead(const Parameter& parameter) { return isView(parameter) && parameter.access != Access::Out; }

void addOnce(std::vector<std::string>& names, const std::string& name) {
  if (!llvm::is_contained(names, name)) names.push_back(name);
}

std::string spell(const Values& tuning) {
  return join(tuning, ", ", [](const auto& entry) { return concat(entry.first, "=", entry.second); });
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
  failUsage("--set: no route of ", op.name(), " has a tuning with ", spell(tuning));
}

// `given`, with the packed form of its type in `types` for W and for each operand of that type.
TypeNames packWeights(const Op& op, const Program& program, const TypeNames& types, TypeNames given) {
  if (!op.hasTypeParameter("W")) failUsage("--packed packs the operands of the type W, and ", op.name(), " has no W");
  const std::string& stored = types.at("W");
  const std::string packed = program.baseOf(stored).empty() ? stored + "_packed" : stored;
  if (!program.storageOf(packed)) failUsage("--packed: ", op.name(), " knows no packed form of ", stored);
  given["W"] = packed;
  for (const Chain& chain : op.chains()) {
    for (const Parameter& parameter : chain.signature.parameters) {
      if (parameter.type == "W" && types.contains(parameter.name) && types.at(parameter.name) == stored)
        given[parameter.name] = packed;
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

Argument Operand::argument(uint64_t base) const {
  if (format == nullptr) return {.value = scalar};
  const auto times = [](int64_t a, int64_t b) { return __builtin_mul_overflow(a, b, &a) ? INT64_MAX : a; };
  const auto units = [&](int64_t values) { return times(values / storage.blockValues, storage.blockUnits); };
  Argument view{.value =
                    static_cast<int64_t>(base + static_cast<uint64_t>(units(placement.offset)) * storage.unitBytes)};
  if (storage.isTiled()) view.value = static_cast<int64_t>(base + static_cast<uint64_t>(placement.offset));
  const size_t batchAxes = batchShape().size();
  int64_t stride = units(placement.stride.value_or(shape.back()));
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (storage.isTiled() && axis + 1 == batchAxes) stride = tiledPitch() / storage.unitBytes;
    const bool isBatch = axis < batchAxes;
    const size_t at = axis + (isBatch ? kBatchAxes : 0) - batchAxes;
    (isBatch ? view.batchExtents[at] : view.extents[at]) = shape[axis];
    if (axis + 1 == shape.size()) continue;
    (isBatch ? view.batchStrides[at] : view.strides[at]) = stride;
    stride = times(stride, shape[axis]);
  }
  return view;
}

int64_t Operand::tiledPitch() const {
  const auto extent = [&](size_t fromEnd) { return std::clamp<int64_t>(shape[shape.size() - fromEnd], 0, kMaxExtent); };
  const int64_t most = INT64_MAX - kPlaneAlignment;
  return static_cast<int64_t>(
      llvm::alignTo(std::min(storage.sizeOf(extent(2), extent(1)).value_or(most), most), kPlaneAlignment));
}

Job::Job(const Options& options, Sources& sources, int arch) : set_(parseAssignments("--set", options.set)) {
  packer_ = std::make_shared<Packer>(sources, arch);
  loadOp(options, sources);
  expectNoStruct(loaded_->program(), op().interface());
  for (const Parameter& parameter : op().interface().parameters) operands_.push_back({&parameter});
  readInputs(options);
  chooseTypes(options);
  readValues(options);
  readFills(options);
  dispatcher_.emplace(op(), types_, arch);
}

void Job::loadOp(const Options& options, Sources& sources) {
  if (options.file.empty() == options.op.empty())
    failUsage("name either a .tn file, a route file, or a built-in op with --op");
  const llvm::StringRef file = options.file;
  isDirect_ = !file.empty() && !file.ends_with_insensitive(".yaml") && !file.ends_with_insensitive(".yml");
  RouteTable table = isDirect_ ? routeTo(sources, options.file, options.entry)
                               : readRoutes(sources, file.empty() ? findBuiltinOp(sources, options.op) : options.file);
  if (options.batchInvariant) {
    if (!options.entry.empty()) failUsage("--entry ignores the routes, so it cannot go with --batch-invariant");
    table = batchInvariant(std::move(table));
  }
  if (!isDirect_ && !options.entry.empty()) keepRoutesTo(table, options.entry);
  if (!isDirect_ && options.everyTuning) addEveryTuning(table);
  Values integers;
  for (const auto& [name, text] : set_) {
    if (const std::optional<int64_t> value = toInteger(text)) integers[name] = *value;
  }
  loaded_ = std::make_unique<LoadedOp>(sources, std::move(table), std::move(integers));
}

void Job::readInputs(const Options& options) {
  const Assignments inputs = parseAssignments("--in", options.inputs);
  expectNames("--in", inputs, namesOf(op().interface(), isRead), "inputs of " + op().name());
  for (Operand& operand : operands_) {
    if (!inputs.contains(operand.name())) continue;
    const HostTensor tensor = readInput(inputs.at(operand.name()));
    const bool isBytes =
        tensor.format->element == Element::U8 && tensor.shape.size() == 1 && operand.parameter->shape.size() == 2;
    (isBytes ? operand.planes : operand.file) = tensor;
    const int64_t batchAxes = std::ssize(tensor.shape) - std::ssize(operand.parameter->shape);
    if (isBytes || (batchAxes >= 0 && batchAxes <= std::ssize(batchNamesOf(operand)))) continue;
    failUsage(operand.name(), " has the shape [",
              join(operand.parameter->shape, ", ", [](const Expr& each) { return print(each); }), "], but ",
              inputs.at(operand.name()), " holds ", tenon::describe(*tensor.format, tensor.shape));
  }
}

void Job::chooseTypes(const Options& options) {
  TypeNames given = parseAssignments("--type", options.types);
  std::vector<std::string> known = namesOf(op().interface(), [](const Parameter&) { return true; });
  for (const auto& [kernel, signature] : op().signatures()) {
    for (const TypeParameter& parameter : signature.typeParameters) addOnce(known, parameter.name);
  }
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
    if (operand.file) ofFiles[operand.name()] = operand.file->format->name;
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
    if (interface.findParameter(name) == nullptr)
      (op().hasTuning(name) ? tuning_ : values_)[name] = parseInteger(name, text);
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
    if (!isView(*operand.parameter) && set_.contains(name)) {
      operand.scalar = parseScalar(name, set_.at(name), types_.at(name));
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
    operand.fill = decodeElement(*findElement(type), static_cast<uint32_t>(parseScalar(name, fills.at(name), type)));
  }
}

void Job::resize(const Values& dimensions) {
  for (const auto& [name, value] : dimensions) values_[name] = value;
  for (Operand& operand : operands_) operand.shape.clear();
  isShaped_ = false;
}

std::vector<std::string> Job::missing() const {
  std::vector<std::string> names =
      namesOf(op().interface(), [&](const Parameter& each) { return !isView(each) && !set_.contains(each.name); });
  for (const Dimension& dimension : op().interface().dimensions) {
    if (!values_.contains(dimension.name)) names.push_back(dimension.name);
  }
  return names;
}

void Job::checkStorage(Operand& operand) {
  const std::string& name = operand.name();
  const Format& format = *operand.format;
  if (operand.storage.isTiled()) {
    if (operand.placement.stride) failUsage(name, " takes no stride: ", format.name, " is tiled");
    const bool isMade = operand.parameter->access != Access::Out && !operand.planes && format.base() != nullptr;
    if (isMade && packer_->findPacked(types_.at(name)) == &format) operand.packer = packer_.get();
    return;
  }
  if (operand.planes) {
    failUsage(name, " has the shape [",
              join(operand.parameter->shape, ", ", [](const Expr& each) { return print(each); }), "] and the type ",
              format.name, ", but its file holds ", tenon::describe(*operand.planes->format, operand.planes->shape),
              "; only a tiled format is read from its bytes");
  }
  for (const int64_t values : {operand.placement.offset, operand.placement.stride.value_or(0)}) {
    if (values % operand.storage.blockValues == 0) continue;
    failUsage("the stride and the offset of ", name, " must be whole blocks of ", format.name, ", of ",
              operand.storage.blockValues, " values");
  }
}

void Job::shapeOperands() {
  if (const std::vector<std::string> names = missing(); !names.empty()) {
    failUsage(op().name(), " needs a value for ", join(names), "; add --set ", join(names, "=...,"), "=...");
  }
  const Signature& interface = op().interface();
  Instance instance{interface.name};
  // An extent may read a type's size, or a tuning value. A type that the kernel does not list is refused anyway.
  for (const TypeParameter& parameter : interface.typeParameters) {
    const std::string& type = types_.at(parameter.name);
    instance.types[parameter.name] = llvm::is_contained(parameter.choices, type) ? type : parameter.choices.front();
  }
  const auto isLead = [&](const Route& route) { return &op().signatureOf(route) == &interface; };
  const std::vector<Values> tunings = op().tuningsOf(*llvm::find_if(op().table().routes, isLead));
  instance.tuning = (tunings.empty() ? interface.listTunings() : tunings).front();
  const PredicateScope scope = op().catalog().scopeOf(instance);
  Values known = values_;
  known.insert(instance.tuning.begin(), instance.tuning.end());
  known["arch"] = dispatcher_->arch();

  for (Operand& operand : operands_) {
    if (!isView(*operand.parameter)) continue;
    const std::string& type = types_.at(operand.name());
    const std::optional<Storage> storage = loaded_->program().storageOf(type);
    operand.storage = storage.value_or(Storage{});
    operand.format = storage && type != "int" ? findFormat(type, *storage) : findFormat(type == "int" ? "i64" : type);
    if (operand.format == nullptr) {
      // If the source has no such type, this is where its error shows.
      op().catalog().headerOf(instance);
      failUsage(operand.name(), " has the type ", type,
                ", and the command line can make, read and save values only of the built-in types and formats; "
                "'tenon compile' needs none");
    }
    checkStorage(operand);
    for (const std::string& axis : batchNamesOf(operand)) {
      if (values_.contains(axis) || !operand.shape.empty())
        operand.shape.push_back(values_.contains(axis) ? values_.at(axis) : 1);
    }
    for (const Expr& written : operand.parameter->shape) {
      const Predicate extent = resolveInteger(written, scope);
      std::vector<std::optional<int64_t>> inputs;
      inputs.reserve(extent.variables.size());
      for (const Variable& each : extent.variables) {
        inputs.push_back(known.contains(each.spelling()) ? std::optional(known.at(each.spelling())) : std::nullopt);
      }
      // The dispatcher refuses an extent that has no value, and names it.
      operand.shape.push_back(evaluateAll(extent.formula, inputs).back().value_or(0));
    }
    if (operand.file) operand.shape = operand.file->shape;
  }
}

const std::vector<Operand>& Job::operands() {
  if (!std::exchange(isShaped_, true)) shapeOperands();
  return operands_;
}

std::vector<Argument> Job::sketch() {
  std::vector<Argument> request;
  for (const Operand& operand : operands())
    request.push_back(operand.argument((request.size() << 58) + kBufferAlignment));
  return request;
}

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
  return concat(op().name(), "(", join(parts), ")", isDirect_ || tuning_.empty() ? "" : " with " + spell(tuning_));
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

// Turns a call into operands and a request, and reads its outputs back.
#include "tests/kernels/rig.h"

#include <cmath>
#include <iomanip>
#include <set>

namespace tenon {
namespace {

constexpr int kSimulatedArch = 90;

Shape shapeOf(const Op& op, const Parameter& parameter, const Call& call) {
  if (call.inputs.contains(parameter.name)) return call.inputs.at(parameter.name).shape;
  Shape shape = call.batches.contains(parameter.name) ? call.batches.at(parameter.name) : Shape{};
  const PredicateScope scope = op.catalog().scopeOf({op.interface().name});
  for (const Expr& written : parameter.shape) {
    const Predicate extent = resolveInteger(written, scope);
    std::vector<std::optional<int64_t>> values;
    values.reserve(extent.variables.size());
    for (const Variable& variable : extent.variables) values.emplace_back(call.values.at(variable.name));
    shape.push_back(evaluateAll(extent.formula, values).back().value());
  }
  return shape;
}

Placement placementOf(const Parameter& parameter, const Call& call) {
  return call.placements.contains(parameter.name) ? call.placements.at(parameter.name) : Placement{};
}

}  // namespace

std::string Outcome::problem() const {
  if (fault) return concat(describe(fault->location), ": ", fault->message, " [", nameOf(fault->rule), "]");
  return join(refusal, "; ",
              [](const Failure& each) { return each.predicate.text + " fails for " + each.describeValues(); });
}

Rig::Rig(const Load& load, const Gpu* gpu, Values tuning)
    : gpu_(gpu),
      loaded_(sources_, load(sources_), std::move(tuning)),
      jit_(loaded_, gpu),
      packer_(sources_, gpu != nullptr ? deviceOf(*gpu).arch : kSimulatedArch) {}

const Format& Rig::formatNamed(const std::string& type) const {
  const Format* format = formatIn(loaded_.program(), type);
  if (format == nullptr) failUsage("the sources or the host lack the type ", type);
  return *format;
}

Dispatcher& Rig::dispatcher(const TypeNames& types, int arch, int multiprocessors) {
  if (arch == 0) arch = gpu_ != nullptr ? deviceOf(*gpu_).arch : kSimulatedArch;
  if (multiprocessors == 0) multiprocessors = gpu_ != nullptr ? gpu_->multiprocessors() : kUsualMultiprocessors;
  const TypeNames all = loaded_.op().completeTypes(types);
  return dispatchers_.try_emplace({all, arch, multiprocessors}, loaded_.op(), all, Device(arch, multiprocessors))
      .first->second;
}

TypeNames Rig::typesOf(const Call& call) const {
  TypeNames ofInputs;
  for (const auto& [name, tensor] : call.inputs) ofInputs[name] = tensor.format->name;
  return loaded_.op().completeTypes(call.types, ofInputs);
}

std::vector<Argument> Rig::sketch(const Call& call) {
  const TypeNames types = typesOf(call);
  std::vector<Argument> request;
  for (const Parameter& parameter : loaded_.op().interface().parameters) {
    Argument& argument = request.emplace_back();
    if (parameter.shape.empty()) {
      argument.value = parameter.fallback && !call.values.contains(parameter.name)
                           ? wordOf(*parameter.fallback, parameter.type)
                           : call.values.at(parameter.name);
      continue;
    }
    const std::string& type = types.at(parameter.name);
    const Shape shape = shapeOf(loaded_.op(), parameter, call);
    const Layout layout = layoutOf(formatNamed(type), shape, placementOf(parameter, call));
    argument.value = (std::ssize(request) << 56) + layout.baseOffset;
    const size_t batchAxes = shape.size() - parameter.shape.size();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const bool isBatch = axis < batchAxes;
      const size_t at = axis + (isBatch ? kBatchAxes : 0) - batchAxes;
      (isBatch ? argument.batchExtents[at] : argument.extents[at]) = shape[axis];
      (isBatch ? argument.batchStrides[at] : argument.strides[at]) =
          layout.strides[axis] / loaded_.program().storageOf(type)->unitBytes;
    }
  }
  return request;
}

Outcome Rig::run(const Call& call) {
  Dispatcher& routes = dispatcher(typesOf(call), call.arch, call.multiprocessors);
  const Choice choice = routes.route(sketch(call));
  if (choice) return launch(call, choice);
  Outcome refused{.refusal = routes.explain(sketch(call)).refusal()};
  if (refused.refusal.empty()) failUsage("the request was refused without a reason");
  return refused;
}

std::vector<Outcome> Rig::runEach(const Call& call) {
  std::vector<Outcome> outcomes;
  for (const Choice& choice : dispatcher(typesOf(call), call.arch, call.multiprocessors).listAccepting(sketch(call)))
    outcomes.push_back(launch(call, choice));
  return outcomes;
}

Outcome Rig::launch(const Call& call, const Choice& choice) {
  const TypeNames types = typesOf(call);
  const std::vector<Parameter>& parameters = loaded_.op().interface().parameters;
  Outcome outcome{choice.candidate->instance, !choice.launchesNothing()};
  std::vector<Argument> request = sketch(call);
  std::map<size_t, PlacedTensor> host;
  std::map<size_t, GpuBuffer> device;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Parameter& parameter = parameters[i];
    if (parameter.type == "int")
      outcome.inputs[parameter.name] =
          encodeTensor(formatOf(Element::F32), {}, std::vector{static_cast<double>(request[i].value)});
    if (parameter.shape.empty()) continue;
    const Format& format = formatNamed(types.at(parameter.name));
    if (parameter.access == Access::Out) {
      host.try_emplace(i, format, shapeOf(loaded_.op(), parameter, call), placementOf(parameter, call));
    } else {
      const Format& stored = format.base != nullptr ? *format.base : format;
      const HostTensor& input = outcome.inputs[parameter.name] =
          call.inputs.contains(parameter.name) ? call.inputs.at(parameter.name)
                                               : randomTensor(stored, shapeOf(loaded_.op(), parameter, call), i + 1);
      host.try_emplace(i, input.format == format.base ? packer_.pack(input, format, gpu_ != nullptr) : input,
                       placementOf(parameter, call));
    }
    const std::span<std::byte> storage = host.at(i).storage();
    if (gpu_ != nullptr) device.try_emplace(i, storage.size()).first->second.upload(storage);
    const uint64_t start = gpu_ != nullptr ? device.at(i).address() : reinterpret_cast<uint64_t>(storage.data());
    request[i].value = static_cast<int64_t>(start) + host.at(i).layout().baseOffset;
  }
  std::optional<GpuBuffer> workspace;
  LaunchOptions options{.isDependent = true};
  if (gpu_ != nullptr && choice.workspaceBytes > 0) {
    workspace.emplace(choice.workspaceBytes).upload(std::vector(choice.workspaceBytes, std::byte{0xff}));
    options.workspace = workspace->address();
  }
  if (outcome.isLaunched) outcome.fault = jit_.routeFor(choice, request).launch(request, options);
  if (gpu_ != nullptr) gpu_->synchronize();
  for (auto& [i, placed] : host) {
    if (parameters[i].access == Access::In) continue;
    if (gpu_ != nullptr) device.at(i).download(placed.storage());
    if (placed.firstTouchedGap()) failUsage(outcome.instance.spelling(), " wrote outside ", parameters[i].name);
    outcome.outputs[parameters[i].name] = placed.gather();
    if (placed.format().tiles.isTiled()) outcome.planes[parameters[i].name] = placed.gatherPlanes();
  }
  return outcome;
}

Rig::Load fromText(std::string text, std::string entry) {
  return [text = std::move(text), entry = std::move(entry)](Sources& sources) {
    sources.add("test.tn", text);
    return routeTo(sources, "test.tn", entry);
  };
}

Rig::Load fromFile(std::string path, std::string entry) {
  return [path = std::move(path), entry = std::move(entry)](Sources& sources) {
    return path.ends_with(".yaml") ? readRoutes(sources, path) : routeTo(sources, path, entry);
  };
}

Rig::Load builtinOp(std::string name) {
  return [name = std::move(name)](Sources& sources) { return readRoutes(sources, findBuiltinOp(sources, name)); };
}

Rig::Load mulMatRoutes() { return builtinOp("mul_mat"); }

Rig::Load kernelsOf(std::string op, std::string only) {
  return [op = std::move(op), only = std::move(only)](Sources& sources) {
    RouteTable table = builtinOp(op)(sources);
    if (!only.empty()) keepRoutesTo(table, only);
    std::set<std::string> seen;
    std::erase_if(table.routes, [&](const Route& route) { return !seen.insert(route.spelling()).second; });
    for (Route& route : table.routes) route = {route.kernel, {route.when.location}, {}, route.steps};
    return table;
  };
}

std::string firstDifference(const HostTensor& actual, const HostTensor& expected) {
  if (actual.format != expected.format || valueCount(actual.shape) != valueCount(expected.shape))
    return describe(*actual.format, actual.shape) + " is not " + describe(*expected.format, expected.shape);
  const std::vector<double> a = decodeTensor(actual);
  const std::vector<double> b = decodeTensor(expected);
  for (size_t i = 0; i < a.size(); ++i) {
    if (std::isnan(a[i]) ? std::isnan(b[i]) : a[i] == b[i] && std::signbit(a[i]) == std::signbit(b[i])) continue;
    return concat(std::setprecision(12), "value ", i, " is ", a[i], ", not ", b[i]);
  }
  return {};
}

Comparison compareWithReference(const std::string& op, const Outcome& outcome) {
  NamedTensors operands = outcome.outputs;
  for (const auto& [name, input] : outcome.inputs) operands[operands.contains(name) ? nameBefore(name) : name] = input;
  return builtinReference(op).check(operands);
}

std::string problemOf(const std::string& op, const Outcome& outcome) {
  if (!outcome.problem().empty()) return outcome.instance.spelling() + ": " + outcome.problem();
  const Comparison comparison = compareWithReference(op, outcome);
  return comparison.passed ? "" : outcome.instance.spelling() + ": " + comparison.message;
}

}  // namespace tenon

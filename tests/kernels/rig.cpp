// Turns a call into operands and a request, and reads its outputs back.
#include "tests/kernels/rig.h"

#include <cmath>
#include <iomanip>
#include <set>

#include "tools/reference/mul_mat.h"

namespace tenon {
namespace {

constexpr int kSimulatedArch = 90;

Shape shapeOf(const Parameter& parameter, const Call& call) {
  if (call.inputs.contains(parameter.name)) return call.inputs.at(parameter.name).shape;
  Shape shape;
  for (const Expr& written : parameter.shape) {
    const Predicate extent = resolveInteger(written, {});
    std::vector<std::optional<int64_t>> values;
    values.reserve(extent.variables.size());
    for (const Variable& variable : extent.variables) values.emplace_back(call.values.at(variable.name));
    shape.push_back(evaluateAll(extent.formula, values).back().value());
  }
  return shape;
}

const Format& formatNamed(const std::string& type) { return *findFormat(type == "int" ? "i64" : type); }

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
    : gpu_(gpu), loaded_(sources_, load(sources_), std::move(tuning)), jit_(loaded_, gpu) {}

Dispatcher& Rig::dispatcher(const TypeNames& types, int arch) {
  if (arch == 0) arch = gpu_ != nullptr ? contractArch(gpu_->arch()) : kSimulatedArch;
  const TypeNames all = loaded_.op().completeTypes(types);
  return dispatchers_.try_emplace({all, arch}, loaded_.op(), all, arch).first->second;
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
      argument.value = call.values.at(parameter.name);
      continue;
    }
    const std::string& type = types.at(parameter.name);
    const Shape shape = shapeOf(parameter, call);
    const Layout layout = layoutOf(formatNamed(type), shape, placementOf(parameter, call));
    argument.value = (std::ssize(request) << 56) + layout.baseOffset;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      argument.extents[axis] = shape[axis];
      argument.strides[axis] = layout.strides[axis] / loaded_.program().storageOf(type)->unitBytes;
    }
  }
  return request;
}

Outcome Rig::run(const Call& call) {
  Dispatcher& routes = dispatcher(typesOf(call));
  const Choice choice = routes.route(sketch(call));
  if (choice) return launch(call, choice);
  Outcome refused{.refusal = routes.explain(sketch(call)).refusal()};
  if (refused.refusal.empty()) failUsage("the request was refused without a reason");
  return refused;
}

std::vector<Outcome> Rig::runEach(const Call& call) {
  std::vector<Outcome> outcomes;
  for (const Choice& choice : dispatcher(typesOf(call)).listAccepting(sketch(call)))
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
    if (parameter.shape.empty()) continue;
    const Format& format = formatNamed(types.at(parameter.name));
    if (parameter.access == Access::Out) {
      host.try_emplace(i, format, shapeOf(parameter, call), placementOf(parameter, call));
    } else {
      outcome.inputs[parameter.name] = call.inputs.contains(parameter.name)
                                           ? call.inputs.at(parameter.name)
                                           : randomTensor(format, shapeOf(parameter, call), i + 1);
      host.try_emplace(i, outcome.inputs[parameter.name], placementOf(parameter, call));
    }
    const std::span<std::byte> storage = host.at(i).storage();
    if (gpu_ != nullptr) device.try_emplace(i, storage.size()).first->second.upload(storage);
    const uint64_t start = gpu_ != nullptr ? device.at(i).address() : reinterpret_cast<uint64_t>(storage.data());
    request[i].value = static_cast<int64_t>(start) + host.at(i).layout().baseOffset;
  }
  if (outcome.isLaunched) outcome.fault = jit_.kernelFor(dispatcher(types), choice, request).launch(choice, request);
  if (gpu_ != nullptr) gpu_->synchronize();
  for (auto& [i, placed] : host) {
    if (parameters[i].access == Access::In) continue;
    if (gpu_ != nullptr) device.at(i).download(placed.storage());
    if (placed.firstTouchedGap()) failUsage(outcome.instance.spelling(), " wrote outside ", parameters[i].name);
    outcome.outputs[parameters[i].name] = placed.gather();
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

Rig::Load mulMatRoutes() {
  return [](Sources& sources) { return readRoutes(sources, findBuiltinOp(sources, "mul_mat")); };
}

Rig::Load mulMatKernels(std::string only) {
  return [only = std::move(only)](Sources& sources) {
    RouteTable table = mulMatRoutes()(sources);
    std::set<std::string> seen;
    std::erase_if(table.routes, [&](const Route& route) {
      return (!only.empty() && route.kernel.text != only) || !seen.insert(route.kernel.text).second;
    });
    if (table.routes.empty()) failUsage("mul_mat has no route to ", only);
    for (Route& route : table.routes) route = {route.kernel, {route.when.location}};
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

std::string mulMatProblem(const Outcome& outcome) {
  if (!outcome.problem().empty()) return outcome.instance.spelling() + ": " + outcome.problem();
  const Comparison comparison = checkMulMat(outcome.inputs.at("w"), outcome.inputs.at("x"), outcome.outputs.at("y"));
  return comparison.passed ? "" : outcome.instance.spelling() + ": " + comparison.message;
}

}  // namespace tenon

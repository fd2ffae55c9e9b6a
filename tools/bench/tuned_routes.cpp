// Emits tuned routes as YAML.
#include "tools/bench/tuned_routes.h"

#include <algorithm>
#include <filesystem>
#include <iomanip>

#include <yaml-cpp/yaml.h>

namespace tenon {
namespace {

namespace fs = std::filesystem;

// How the file at `user` names the file at `path`.
std::string nameFrom(const std::string& user, const std::string& path) {
  if (path.starts_with(kBuiltinPrefix)) return path.substr(kBuiltinPrefix.size());
  return fs::absolute(path).lexically_normal().lexically_proximate(fs::absolute(user).lexically_normal().parent_path());
}

// A source that is not beside its route file is a built-in one, which has its name everywhere.
std::string sourceFrom(const std::string& user, const std::string& generalPath, const std::string& name) {
  const fs::path beside = fs::path(generalPath).parent_path() / name;
  std::error_code ignored;
  const bool isBeside = !generalPath.starts_with(kBuiltinPrefix) && fs::is_regular_file(beside, ignored);
  return isBeside ? nameFrom(user, beside) : name;
}

void emitList(YAML::Emitter& yaml, const char* key, const std::vector<std::string>& items) {
  if (!items.empty()) yaml << YAML::Key << key << YAML::Value << YAML::Flow << items;
}

std::vector<std::string> textsOf(const std::vector<Located>& names) {
  std::vector<std::string> texts(names.size());
  std::ranges::transform(names, texts.begin(), &Located::text);
  return texts;
}

// Only `pick` can name steps whose operands are renamed.
void emitSteps(YAML::Emitter& yaml, const Route& route, const std::string& general, const std::string& remark) {
  if (std::ranges::any_of(route.steps, [](const Step& step) { return !step.names.empty() || step.callee; })) {
    std::vector<std::string> kernels(route.steps.size());
    std::ranges::transform(route.steps, kernels.begin(), [](const Step& step) { return step.kernel.text; });
    yaml << YAML::Key << "from" << YAML::Value << general << YAML::Comment(remark);
    emitList(yaml, "pick", kernels);
    return;
  }
  std::vector<std::string> before;
  std::vector<std::string> after;
  bool isPastMain = false;
  for (const Step& step : route.listSteps()) {
    if (!isPastMain && step.kernel.text == route.kernel.text) {
      isPastMain = true;
    } else {
      (isPastMain ? after : before).push_back(step.kernel.text);
    }
  }
  yaml << YAML::Key << "kernel" << YAML::Value << route.kernel.text << YAML::Comment(remark);
  emitList(yaml, "before", before);
  emitList(yaml, "after", after);
}

void emitRoute(YAML::Emitter& yaml, const TunedRoute& tuned, const std::string& general,
               const std::vector<std::string>& callees, int arch) {
  const auto& [route, types, range, extents] = tuned;
  const Measurement& winner = range.winner;
  yaml << YAML::BeginMap;
  emitSteps(yaml, route, general,
            concat(std::fixed, std::setprecision(2), winner.us, " us at ", winner.varied, " = ", winner.t));
  if (route.hasCalls()) emitList(yaml, "calls", callees);
  yaml << YAML::Key << "types" << YAML::Value << YAML::Flow << types;
  yaml << YAML::Key << "when" << YAML::Value
       << concat(join(extents, "", [](const auto& each) { return concat(each.first, " == ", each.second, ", "); }),
                 "range(", winner.varied, ", ", range.first, ", ", range.last, "), arch == ", arch);
  if (!winner.tuning.empty()) yaml << YAML::Key << "tune" << YAML::Value << YAML::Flow << winner.tuning;
  yaml << YAML::EndMap;
}

}  // namespace

std::string spellRouteFile(std::span<const TunedRoute> routes, const RouteTable& general,
                           const std::string& generalPath, const std::string& path, int arch,
                           const std::vector<std::string>& callees) {
  const std::string gpu = routes.empty() ? "" : routes.front().range.winner.gpu;
  for (const TunedRoute& route : routes) {
    if (route.range.winner.gpu != gpu) failUsage("these times are of two GPUs: ", gpu, " and ", route.range.winner.gpu);
  }
  if (routes.size() + general.routes.size() > kMaxRoutes)
    failUsage("this needs ", routes.size() + general.routes.size(), " routes, and a file holds ", kMaxRoutes);
  std::vector<std::string> sources;
  sources.reserve(general.sources.size());
  for (const auto& [name, location] : general.sources) sources.push_back(sourceFrom(path, location.file, name));
  const std::map<std::string, std::string> inheritance{{"from", nameFrom(path, generalPath)}};
  std::vector<std::string> calls(callees.size());
  std::ranges::transform(callees, calls.begin(), [&](const std::string& file) { return nameFrom(path, file); });

  YAML::Emitter yaml;
  yaml << YAML::Comment("Written by `tenon tune`: the fastest routes for some shapes, and then the general ones.");
  yaml << YAML::BeginMap << YAML::Key << "version" << YAML::Value << kRouteFormatVersion;
  yaml << YAML::Key << "op" << YAML::Value << general.op.text;
  if (!gpu.empty()) yaml << YAML::Key << "gpu" << YAML::Value << gpu;
  emitList(yaml, "sources", sources);
  emitList(yaml, "operands", textsOf(general.operands));
  emitList(yaml, "batch", textsOf(general.batch));
  emitList(yaml, "broadcast", textsOf(general.broadcast));
  if (!general.admits.empty()) yaml << YAML::Key << "admits" << YAML::Value << std::vector{inheritance};
  yaml << YAML::Key << "routes" << YAML::Value << YAML::BeginSeq;
  for (const TunedRoute& route : routes) emitRoute(yaml, route, inheritance.at("from"), calls, arch);
  yaml << YAML::BeginMap << YAML::Key << "from" << YAML::Value << inheritance.at("from");
  emitList(yaml, "calls", calls);
  yaml << YAML::EndMap << YAML::EndSeq << YAML::EndMap;
  return concat(yaml.c_str(), "\n");
}

}  // namespace tenon

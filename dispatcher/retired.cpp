// These are of release 80ba391.
#include "dispatcher/retired.h"

#include <algorithm>
#include <set>
#include <vector>

#include "contracts/lexer.h"

namespace tenon {
namespace {

struct Retired {
  std::string_view kernel;
  std::string_view tuningName = {};  // empty if the kernel itself is gone
  std::vector<int64_t> values = {};
};

const std::vector<Retired>& retired() {
  static const std::vector<Retired> all{
      {"stage_spans"},
      {"mul_mat_id_held"},
      {"mul_mat_decode", "WARPS", {8, 12, 16, 20}},
      {"mul_mat_sixteen", "WARPS", {12}},
      {"mul_mat_tiled", "TOKENS", {256}},
      {"mul_mat_tiled", "WARPS", {8, 12}},
      {"mul_mat_tiled", "QUARTERS", {2, 4}},
      {"mul_mat_tiled", "HOPPER", {0, 1}},
      {"mul_mat_tiled", "PAIRS", {0, 1}},
      {"mul_mat_add_decode", "WARPS", {12, 16}},
      {"mul_mat_bias_decode", "WARPS", {12, 16}},
      {"mul_mat_swiglu_decode", "WARPS", {12, 16}},
      {"mul_mat_id_decode", "WARPS", {8}},
      {"mul_mat_id_grouped", "MEMBERS", {128}},
      {"mul_mat_id_grouped", "WARPS", {8}},
      {"mul_mat_id_grouped", "HOPPER", {0, 1}},
      {"mul_mat_id_grouped", "RESIDENT", {1, 2}},
      {"routed_swiglu", "WARPS", {8, 16}},
      {"attn_decode", "TOKENS", {12}},
      {"attn_decode", "SPANS", {20, 28, 40}},
      {"gdn_snapshot_decode", "TOKENS", {12}},
      {"gdn_snapshot_decode", "SPANS", {5, 20, 28, 40}},
      {"gdn_record_decode", "TOKENS", {12}},
      {"gdn_record_decode", "SPANS", {5, 20, 28, 40}},
  };
  return all;
}

// Looks through the user's files among these, and those that they use.
bool usersDeclare(Sources& sources, std::span<const Located> files, std::string_view kernel) {
  std::set<std::string> seen;
  for (std::vector pending(files.begin(), files.end()); !pending.empty();) {
    const std::string path = sources.resolve(pending.back().text, pending.back().location);
    pending.pop_back();
    if (sources.isBuiltin(path) || !seen.insert(path).second) continue;
    for (Tokens tokens(sources.read(path), {path, 1, 1}); !tokens.atEnd(); tokens.take()) {
      const Token& next = tokens.peek(1);
      if (tokens.at("kernel") && next.text == kernel) return true;
      if (tokens.at("use") && next.kind == TokenKind::String)
        pending.push_back({std::string(next.text.substr(1, next.text.size() - 2)), tokens.here()});
    }
  }
  return false;
}

}  // namespace

bool isRetiredSource(const Sources& sources, const Located& source) {
  return source.text == "id_held.tn" && sources.find(source.text, source.location).empty();
}

std::string findRetiredKernel(Sources& sources, std::span<const Located> files, std::span<const std::string> steps,
                              const Values& tuning) {
  for (const auto& [kernel, name, values] : retired()) {
    if (std::ranges::count(steps, kernel) == 0) continue;
    const auto given = tuning.find(std::string(name));
    const bool isGone = name.empty() || (given != tuning.end() && std::ranges::count(values, given->second) > 0);
    if (isGone && !usersDeclare(sources, files, kernel)) return std::string(kernel);
  }
  return {};
}

}  // namespace tenon

// Groups measurements into curves, and prints them as a table.
#include "tools/bench/curves.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <set>

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "contracts/text.h"
#include "tools/data/format.h"

namespace tenon {
namespace {

using MatrixShape = std::pair<int64_t, int64_t>;
using Times = std::map<int64_t, std::map<MatrixShape, double>>;  // by T, and then by shape

// In the order of first use.
template <class Value>
using ByName = llvm::MapVector<std::string, Value, std::map<std::string, unsigned>>;

// The peers that have no quantized format of Tenon's to be compared in.
std::set<std::string> findOutsiders(std::span<const Measurement> rows) {
  std::map<std::string, std::set<std::string>> formats;
  for (const Measurement& row : rows) formats[row.peer].insert(row.format);
  std::set<std::string> outsiders;
  for (const auto& [peer, names] : formats) {
    const Format* format = findFormat(*names.begin());
    if (names.size() == 1 && (format == nullptr || format->element)) outsiders.insert(peer);
  }
  return outsiders;
}

// Each T has its own floors, since more tokens touch more experts.
Curve curveOf(const std::string& label, const Times& times, const Times& floors, const std::set<MatrixShape>& shapes) {
  Curve curve{label};
  for (const auto& [t, own] : times) {
    const auto isTimed = [&](const MatrixShape& shape) { return own.contains(shape) && floors.at(t).contains(shape); };
    if (!llvm::all_of(shapes, isTimed)) continue;
    double logs = 0;
    for (const MatrixShape& shape : shapes) logs += std::log(own.at(shape) / floors.at(t).at(shape));
    curve.ratios[t] = std::exp(logs / static_cast<double>(shapes.size()));
  }
  return curve;
}

Panel panelOf(const Measurement& first, std::span<const Measurement> rows, const std::set<std::string>& outsiders) {
  const auto isUsable = [&](const Measurement& row) {
    return row.isGood() && row.t > 0 && row.varied == first.varied && isSameGpu(row.gpu, first.gpu);
  };
  const bool isSearch = llvm::any_of(rows, [](const Measurement& row) { return !row.isTaken; });
  Times floors;
  std::set<MatrixShape> shapes;
  ByName<Times> times;
  for (const Measurement& row : rows) {
    if (!isUsable(row) || !row.isOwn() || row.format != first.format || row.floorUs == 0) continue;
    floors[row.t][{row.n, row.k}] = row.floorUs;
    shapes.emplace(row.n, row.k);
    if (row.isTaken) times[row.peer][row.t][{row.n, row.k}] = row.us;
    if (!isSearch) continue;
    double& best = times[row.peer + ", best"][row.t].try_emplace({row.n, row.k}, row.us).first->second;
    best = std::min(best, row.us);
  }
  for (const Measurement& row : rows) {
    if (!isUsable(row) || row.isOwn() || !floors.contains(row.t)) continue;
    if (outsiders.contains(row.peer)) {
      times[row.peer + " " + row.format][row.t][{row.n, row.k}] = row.us;
    } else if (row.format == first.format) {
      times[row.peer][row.t][{row.n, row.k}] = row.us;
    }
  }
  Panel panel{first.format, {}, first.varied};
  for (const auto& [label, points] : times) {
    if (Curve curve = curveOf(label, points, floors, shapes); !curve.ratios.empty())
      panel.curves.push_back(std::move(curve));
  }
  return panel;
}

}  // namespace

bool isSameGpu(const std::string& one, const std::string& other) {
  const auto wordsOf = [](llvm::StringRef name) {
    std::string words = " " + name.lower() + " ";
    std::ranges::replace(words, '-', ' ');
    return words;
  };
  return llvm::StringRef(wordsOf(one)).contains(wordsOf(other)) ||
         llvm::StringRef(wordsOf(other)).contains(wordsOf(one));
}

std::vector<Panel> summarize(std::span<const Measurement> rows) {
  const std::set<std::string> outsiders = findOutsiders(rows);
  std::set<std::string> seen;
  std::vector<Panel> panels;
  for (const Measurement& row : rows) {
    if (!row.isOwn() || !seen.insert(row.format).second) continue;
    if (Panel panel = panelOf(row, rows, outsiders); !panel.curves.empty()) panels.push_back(std::move(panel));
  }
  return panels;
}

std::string tabulate(std::span<const Panel> panels) {
  std::set<int64_t> tokens;
  const std::string corner = concat("time / floor at ", panels.empty() ? "T" : panels.front().varied, " =");
  size_t width = corner.size();
  for (const Panel& panel : panels) {
    for (const Curve& curve : panel.curves) {
      for (const auto& [t, ratio] : curve.ratios) tokens.insert(t);
      width = std::max(width, panel.format.size() + 2 + curve.label.size());
    }
  }
  std::ostringstream text;
  const auto line = [&](const std::string& head, const auto& cellAt) {
    text << "| " << std::left << std::setw(static_cast<int>(width)) << head << " |" << std::right;
    for (const int64_t t : tokens) text << std::setw(7) << cellAt(t) << " |";
    text << "\n";
  };
  line(corner, std::identity());
  line("---", [](int64_t) { return "---"; });
  for (const Panel& panel : panels) {
    for (const Curve& curve : panel.curves) {
      line(panel.format + ", " + curve.label, [&](int64_t t) {
        return curve.ratios.contains(t) ? concat(std::fixed, std::setprecision(2), curve.ratios.at(t)) : "";
      });
    }
  }
  return text.str();
}

}  // namespace tenon

// Writes and reads the CSV of measurements. No field holds a comma, so none is quoted.
#include "tools/bench/measurement.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <iomanip>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include "tools/data/file.h"
#include "tools/data/format.h"

namespace tenon {
namespace {

using llvm::StringRef;

constexpr std::array<std::string_view, 5> kStatusNames{"ok", "rough", "wrong", "failed", "refused"};

// The columns that a file of peers has too.
constexpr int kRequiredColumns = 8;

template <class Row, class Visit>
void forEachColumn(Row& row, Visit visit) {
  visit("gpu", row.gpu);
  visit("peer", row.peer);
  visit("format", row.format);
  visit("n", row.n);
  visit("k", row.k);
  visit("t", row.t);
  visit("weight_bytes", row.weightBytes);
  visit("us", row.us);
  visit("floor_us", row.floorUs);
  visit("kernel", row.kernel);
  visit("tuning", row.tuning);
  visit("registers", row.registers);
  visit("spill_bytes", row.spillBytes);
  visit("compile_ms", row.compileMs);
  visit("error", row.error);
  visit("taken", row.isTaken);
  visit("status", row.status);
  visit("version", row.version);
  visit("op", row.op);
  visit("dimensions", row.dimensions);
  visit("varied", row.varied);
}

std::string spell(std::string text) {
  std::ranges::replace(text, ',', ' ');
  return text;
}
std::string spell(int64_t value) { return std::to_string(value); }
std::string spell(bool value) { return value ? "1" : "0"; }
std::string spell(double value) { return concat(std::fixed, std::setprecision(2), value); }
std::string spell(std::optional<double> value) { return value ? concat(std::setprecision(2), *value) : ""; }
std::string spell(Measurement::Status status) { return std::string(nameOf(status)); }
std::string spell(const Values& values) {
  return join(values, " ", [](const auto& entry) { return concat(entry.first, "=", entry.second); });
}

// Each says whether the text is of its kind.
bool parse(StringRef text, std::string& value) {
  value = text;
  return true;
}
bool parse(StringRef text, int64_t& value) { return !text.getAsInteger(10, value) && value >= 0; }
bool parse(StringRef text, double& value) { return !text.getAsDouble(value) && std::isfinite(value) && value >= 0; }
bool parse(StringRef text, std::optional<double>& value) { return text.empty() || !text.getAsDouble(value.emplace()); }
bool parse(StringRef text, bool& value) {
  value = text == "1";
  return value || text == "0";
}
bool parse(StringRef text, Measurement::Status& status) {
  const auto* found = std::ranges::find(kStatusNames, std::string_view(text));
  if (found != kStatusNames.end()) status = static_cast<Measurement::Status>(found - kStatusNames.begin());
  return found != kStatusNames.end();
}
bool parse(StringRef text, Values& values) {
  llvm::SmallVector<StringRef> items;
  text.split(items, ' ', -1, /*KeepEmpty=*/false);
  return llvm::all_of(items, [&](StringRef item) {
    const auto [name, value] = item.split('=');
    return !value.getAsInteger(10, values[name.str()]);
  });
}

llvm::SmallVector<StringRef> fieldsOf(StringRef line) {
  llvm::SmallVector<StringRef> fields;
  line.split(fields, ',');
  for (StringRef& field : fields) field = field.trim().trim('"');
  return fields;
}

std::vector<std::string> columnNames() {
  std::vector<std::string> names;
  const Measurement none;
  forEachColumn(none, [&](const char* name, const auto&) { names.emplace_back(name); });
  return names;
}

}  // namespace

std::string_view nameOf(Measurement::Status status) { return kStatusNames[static_cast<size_t>(status)]; }

std::string csvHeader() { return join(columnNames(), ",") + "\n"; }

std::string toCsv(const Measurement& row) {
  std::vector<std::string> fields;
  forEachColumn(row, [&](const char*, const auto& value) { fields.push_back(spell(value)); });
  return join(fields, ",") + "\n";
}

std::vector<Measurement> parseCsv(std::string_view text, const std::string& name) {
  llvm::SmallVector<StringRef> lines;
  StringRef rest = text;
  rest.consume_front("\xef\xbb\xbf");
  rest.split(lines, rest.contains('\n') ? '\n' : '\r');
  size_t first = 0;
  while (first + 1 < lines.size() && lines[first].trim().empty()) ++first;
  const std::string headerText = lines[first].lower();
  const llvm::SmallVector<StringRef> header = fieldsOf(headerText);
  const std::vector<std::string> names = columnNames();
  for (const std::string& column : std::span(names).first(kRequiredColumns)) {
    if (!llvm::is_contained(header, column))
      failUsage(name, ":", first + 1, ": the header has no column '", column, "'",
                header.front().find_first_of(";\t") != StringRef::npos ? "; columns are separated by commas" : "");
  }
  const llvm::SmallVector<StringRef> headerAsWritten = fieldsOf(lines[first]);
  std::vector<Measurement> rows;
  for (size_t line = first + 1; line < lines.size(); ++line) {
    const llvm::SmallVector<StringRef> fields = fieldsOf(lines[line]);
    // Spreadsheets save rows of empty fields, and files that were joined repeat their header.
    if (llvm::all_of(fields, std::mem_fn(&StringRef::empty)) || fields == headerAsWritten) continue;
    if (fields.size() != header.size())
      failUsage(name, ":", line + 1, ": ", fields.size(), " fields, but the header has ", header.size());
    const size_t version = llvm::find(header, "version") - header.begin();
    if (version < header.size() && fields[version] != spell(kCsvVersion))
      failUsage(name, ":", line + 1, ": this Tenon reads times of version ", kCsvVersion, ", not ",
                quote(fields[version]));
    Measurement& row = rows.emplace_back();
    forEachColumn(row, [&](const char* column, auto& value) {
      const size_t index = llvm::find(header, column) - header.begin();
      if (index < header.size() && !parse(fields[index], value))
        failUsage(name, ":", line + 1, ": ", quote(fields[index]), " is no value of the column '", column, "'");
    });
    if (row.varied.empty()) row.varied = Measurement().varied;
    if (const Format* format = findFormat(row.format)) row.format = format->name;
  }
  return rows;
}

std::vector<Measurement> readCsv(const std::string& path) {
  const MappedFile file = mapFile(path);
  return parseCsv(ByteReader(file.bytes).text(file.bytes.size(), "its text"), path);
}

}  // namespace tenon

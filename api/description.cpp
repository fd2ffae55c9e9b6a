// A duty that any route puts on the caller is the op's.
#include "api/description.h"

#include <algorithm>

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

namespace tenon::api {
namespace {

uint32_t flagsOf(const Op& op, const Parameter& parameter) {
  uint32_t flags = (parameter.access != Access::Out ? TENON_READ : 0) |
                   (parameter.access != Access::In ? TENON_WRITTEN : 0) | (parameter.fallback ? TENON_OPTIONAL : 0);
  if (const Batching batching = op.batchingOf(parameter.name); batching != Batching::None)
    flags |= batching == Batching::Full ? TENON_BATCHED : TENON_BROADCAST;
  for (const Chain& chain : op.chains()) {
    const Parameter& own = *chain.signature.findParameter(parameter.name);
    flags |=
        (own.isStable ? TENON_STABLE : 0) | (own.isDistinct ? TENON_DISTINCT : 0) | (own.isSorted ? TENON_SORTED : 0);
  }
  return flags;
}

// The lines that start with `mark`, from the 1-based line `first` on in that direction.
std::string commentAt(llvm::StringRef text, int first, int direction, llvm::StringRef mark) {
  llvm::SmallVector<llvm::StringRef> lines;
  text.split(lines, '\n');
  std::vector<std::string> found;
  for (int i = first - 1; i >= 0 && i < std::ssize(lines); i += direction) {
    llvm::StringRef line = lines[i].trim();
    if (!line.consume_front(mark)) break;
    found.insert(direction > 0 ? found.end() : found.begin(), line.ltrim().str());
  }
  return join(found, "\n");
}

std::string docOf(const RouteTable& table, const Location& declared, Sources& sources) {
  const std::string routes = commentAt(sources.read(table.op.location.file), 1, 1, "#");
  const std::string own = declared.line > 0 ? commentAt(sources.read(declared.file), declared.line - 1, -1, "//") : "";
  return concat(routes, routes.empty() || own.empty() ? "" : "\n\n", own);
}

}  // namespace

const char* const* TextPool::keep(const std::vector<std::string>& texts) {
  std::vector<const char*>& list = lists_.emplace_back(texts.size() + 1);
  std::ranges::transform(texts, list.begin(), [&](const std::string& text) { return keep(text); });
  return list.data();
}

std::vector<std::string> listChoices(const Op& op, const std::string& operand) {
  std::vector<std::string> choices;
  for (const Chain& chain : op.chains()) {
    const std::string& written = chain.signature.findParameter(operand)->type;
    const TypeParameter* generic = chain.signature.findTypeParameter(written);
    for (const std::string& type : generic != nullptr ? generic->choices : std::vector{written}) {
      if (std::ranges::count(choices, type) == 0) choices.push_back(type);
    }
  }
  return choices;
}

Description::Description(const Op& op, Sources& sources) {
  const Signature& declared = op.table().isBound ? op.table().declaration->signature : op.interface();
  for (const Parameter& parameter : op.interface().parameters) {
    std::vector<std::string> extents(parameter.shape.size());
    std::ranges::transform(parameter.shape, extents.begin(), [](const Expr& extent) { return print(extent); });
    pointers_.push_back(&parameters_.emplace_back(
        tenon_parameter{texts_.keep(parameter.name), texts_.keep(declared.findParameter(parameter.name)->type),
                        texts_.keep(listChoices(op, parameter.name)), texts_.keep(extents),
                        static_cast<int32_t>(extents.size()), flagsOf(op, parameter), parameter.fallback.value_or(0),
                        parameter.overwriter.empty() ? nullptr : texts_.keep(parameter.overwriter)}));
  }
  const std::string tokens = op.table().tokens();
  signature_ = {texts_.keep(op.name()),
                pointers_.data(),
                pointers_.size(),
                op.knowsDimension(tokens) ? texts_.keep(tokens) : nullptr,
                texts_.keep(op.table().op.location.file),
                texts_.keep(docOf(op.table(), declared.location, sources))};
}

}  // namespace tenon::api

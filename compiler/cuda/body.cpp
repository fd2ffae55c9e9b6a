// Writes lines, declarations and assignments.
#include "compiler/cuda/body.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Path.h>

#include "dialect/queries.h"

namespace tenon::cuda {

// Each early return nests the rest of a kernel, whose text would grow with the square of their number.
void Body::append(std::string_view text) {
  constexpr size_t kDeepestIndent = 32;
  text_.append(2 * std::min<size_t>(depth_, kDeepestIndent), ' ').append(text) += '\n';
  if (!text.starts_with("//")) located_.append(directive_).append(text) += '\n';
}

void Body::line(std::string_view text) {
  if (location_) {
    const Location source = ir::traceOf(location_).front();
    const std::string place = llvm::sys::path::filename(source.file).str() + ":" + std::to_string(source.line);
    if (source.line != 0 && place != lastPlace_) {
      append(commentOf(place));
      lastPlace_ = place;
      std::string name = llvm::sys::path::filename(source.file).str();
      std::ranges::replace_if(name, [](char c) { return !llvm::isAlnum(c) && c != '.' && c != '-'; }, '_');
      directive_ = concat("#line ", source.line, " \"", name, "\"\n");
    }
    location_ = {};
  }
  append(text);
}

void Body::open(std::string_view head) {
  line(std::string(head) + " {");
  ++depth_;
}

void Body::openElse() {
  --depth_;
  append("} else {");
  ++depth_;
}

void Body::close() {
  --depth_;
  append("}");
}

std::string Body::declare(std::string_view type, std::string_view wish, std::string_view value) {
  std::string name = claim(wish);
  line(concat(type, " ", name, " = ", value, ";"));
  return name;
}

std::string Body::claimRegister(const std::string& stem, size_t index, size_t count) {
  return count == 1 ? stem : claim(concat(stem, "_", index));
}

Registers Body::settle(Registers registers, std::string_view wish) {
  std::string stem;
  llvm::StringMap<Code> settled;  // a broadcast has the same text in each register
  for (auto [index, code] : llvm::enumerate(registers)) {
    if (code.depth == 0) continue;
    if (stem.empty()) stem = claim(wish);
    const auto [entry, isNew] = settled.try_emplace(code.text);
    if (isNew) {
      entry->second = {claimRegister(stem, index, registers.size()), code.type};
      line(concat("const ", spellingOf(code.type), " ", entry->second.text, " = ", code.text, ";"));
    }
    code = entry->second;
  }
  return registers;
}

Registers Body::declareVariables(mlir::Type type, std::string_view wish, const Registers& initial) {
  const std::string stem = claim(wish);
  const size_t count = registerCountOf(type);
  Registers variables;
  for (size_t index = 0; index < count; ++index) {
    const Code& variable = variables.emplace_back(Code{claimRegister(stem, index, count), registerTypeOf(type)});
    line(
        concat(spellingOf(variable.type), " ", variable.text, initial.empty() ? "" : " = " + initial[index].text, ";"));
  }
  return variables;
}

void Body::assign(const Registers& targets, Registers sources) {
  llvm::StringSet<> overwritten;
  for (auto [target, source] : llvm::zip_equal(targets, sources)) {
    if (source.text == target.text) continue;
    const auto isOverwritten = [&](const auto& name) { return overwritten.contains(name.getKey()); };
    if (llvm::any_of(identifiersIn(source.text), isOverwritten)) {
      source.text = declare(concat("const ", spellingOf(target.type)), "next_" + target.text, source.text);
    }
    overwritten.insert(target.text);
  }
  for (const auto& [target, source] : llvm::zip_equal(targets, sources)) {
    if (source.text != target.text) line(target.text + " = " + source.text + ";");
  }
}

}  // namespace tenon::cuda

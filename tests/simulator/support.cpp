// Wraps a body in a kernel, parses it and runs it.
#include "tests/simulator/support.h"

#include <mlir/Parser/Parser.h>

#include "dialect/dialect.h"
#include "simulator/simulator.h"

namespace tenon::test {
namespace {

Simulation translate(const std::string& body, int threads) {
  std::string text = concat("func.func @k() attributes {tenon.threads = ", threads, ", tenon.shared_bytes = 1024} { ",
                            "%t = tenon.thread : i32 %b = tenon.block_index 0 : i32 ");
  for (int i = 0; i <= 512; ++i) {
    if (body.find(concat("%c", i)) != std::string::npos) text += concat("%c", i, " = arith.constant ", i, " : i32 ");
  }
  mlir::MLIRContext context(ir::makeRegistry(), mlir::MLIRContext::Threading::DISABLED);
  const auto module = mlir::parseSourceString<mlir::ModuleOp>(text + body + "\nreturn }", &context);
  if (!module) failUsage("this kernel does not parse:\n", body);
  return Simulation(*module);
}

// The view that holds a scalar or a vector of this type.
std::string viewOf(const std::string& type) {
  const size_t cross = type.find('x');
  return concat("!tenon.view<", cross == std::string::npos ? type : type.substr(cross + 1, type.size() - cross - 2),
                ", 1>");
}

}  // namespace

std::optional<Diagnostic> simulate(const std::string& body, const std::vector<uint64_t>& arguments, Geometry geometry) {
  return translate(body, geometry.threads).run(geometry.grid, arguments);
}

std::string summarize(const std::optional<Diagnostic>& fault) {
  if (!fault) return "ok";
  std::string text = concat(fault->location.line, " ", nameOf(fault->rule), ": ", fault->message);
  for (const Note& note : fault->notes) text += concat(" | ", note.location.line, " ", note.message);
  return text;
}

std::string operand(const std::string& access, const std::string& name, const std::string& element, int extent) {
  return concat("%", name, " = tenon.operand \"", access, "\" \"", name, "\" [%c", extent, "] : i32 -> ",
                viewOf(element), "\n");
}

std::string load(const std::string& result, const std::string& view, const std::string& index,
                 const std::string& type) {
  return concat(result, " = tenon.load ", view, "[", index, "] : ", viewOf(type), ", i32 -> ", type, "\n");
}

std::string store(const std::string& value, const std::string& view, const std::string& index,
                  const std::string& type) {
  return concat("tenon.store ", value, ", ", view, "[", index, "] : ", type, ", ", viewOf(type), ", i32\n");
}

}  // namespace tenon::test

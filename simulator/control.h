// Translates what kernels and references share: arithmetic, control flow, checks and prints.
#pragma once

#include "simulator/assembler.h"

namespace tenon::simulator {

Site siteOf(mlir::Operation* op);
bool holdsFloats(mlir::Value value);

// Gives the item's index.
template <class Item>
int32_t append(std::vector<Item>& items, Item item) {
  items.push_back(std::move(item));
  return static_cast<int32_t>(items.size() - 1);
}

class ControlTranslator {
 public:
  explicit ControlTranslator(Program& program) : program_(program), assembler_(program) {}
  virtual ~ControlTranslator() = default;

 protected:
  void translateBlock(mlir::Block& block);
  virtual void translateLoop(mlir::scf::ForOp op);
  // False for an op that it does not know.
  virtual bool translateOther(mlir::Operation* op) = 0;

  Program& program_;
  Assembler assembler_;
  std::vector<Register> rounds_;  // of the loops around the op at hand

 private:
  void assign(mlir::ValueRange targets, mlir::ValueRange values);
  void translateRegion(mlir::Block& block, mlir::ValueRange results);
  int32_t jumpForward(Opcode opcode, Register condition = 0);
  void land(int32_t jump);
  void translate(mlir::scf::IfOp op);
  void translate(ir::StopIfOp op);
  void translate(ir::RequireOp op);
  void translate(ir::PrintOp op);

  std::vector<int32_t> stops_;  // the jumps out of the innermost loop
};

}  // namespace tenon::simulator

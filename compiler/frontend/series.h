// Elaborates many instances, and each instance of a motif only once for all of them.
#pragma once

#include "compiler/frontend/elaborate.h"
#include "dialect/dialect.h"

namespace tenon {

namespace frontend {
struct Unit;
}

class Series {
 public:
  Series(mlir::MLIRContext& context, const Program& program);
  ~Series();

  // The kernel, which lasts until the next call. After a type error the series is of no more use.
  mlir::func::FuncOp elaborate(const Instance& instance);
  // It lasts as long as the series.
  mlir::func::FuncOp calleeOf(mlir::func::CallOp call) const;
  // The steps that all elaborations took, which bound their memory.
  int64_t steps() const { return steps_; }

 private:
  std::unique_ptr<frontend::Unit> unit_;
  mlir::func::FuncOp kernel_;
  int64_t steps_ = 0;
};

}  // namespace tenon

// A table is in global memory. Constant memory would serve a warp's different indices one after another.
#include "compiler/cuda/tables.h"

#include "contracts/diagnostic.h"

namespace tenon::cuda {

Code Tables::entryOf(ir::LookUpOp op, const Code& index) {
  const llvm::ArrayRef<int32_t> words = op.getTable();
  std::string& name = names_[op.getTableAttr()];
  if (name.empty()) {
    name = body_.claim("table");
    text_ += concat("__device__ const __align__(128) unsigned ", name, "[] = {");
    for (size_t i = 0; i < words.size(); ++i)
      text_ += concat(i % 8 == 0 ? "\n   " : "", " ", static_cast<uint32_t>(words[i]), "u,");
    text_ += "\n};\n";
  }
  return {
      concat(name, "[", textWithin(convert(index, CType::Unsigned), Precedence::Unary), " & ", words.size() - 1, "u]"),
      CType::Unsigned};
}

}  // namespace tenon::cuda

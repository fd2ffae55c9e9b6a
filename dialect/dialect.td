// The `tenon` dialect, with its type and its attribute.
#ifndef TENON_DIALECT
#define TENON_DIALECT

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def TenonDialect : Dialect {
  let name = "tenon";
  let cppNamespace = "::tenon::ir";
  let summary = "GPU kernels with shape contracts";
  let description = [{
    A kernel is a public `func.func` without arguments and a motif is a private one; each is one instance, with its
    types and tuning values bound. Arithmetic and control flow are `arith`, `math`, `vector` and `scf`. This dialect
    adds what they lack: contracts, views that are indexed per axis, and the hardware's operations.

    The language's `int` is `index` until `tenon-lower-ints` gives each value 32 or 64 bits. An `index` operation is
    mathematical: a `tenon.require` before it says that its result fits.
  }];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
}

def ViewType : TypeDef<TenonDialect, "View"> {
  let mnemonic = "view";
  let summary = "memory with extents and strides, its last axis contiguous";
  let description = [{
    The extents and strides are operands of the `tenon.operand` or `tenon.shared` that the view comes from. A view of a
    block format is a view of its plane.

    ```mlir
    !tenon.view<f16, 2>
    ```
  }];
  let parameters = (ins "::mlir::Type":$element, "unsigned":$rank);
  let assemblyFormat = "`<` $element `,` $rank `>`";
  let genVerifyDecl = 1;
}

def PredicateAttr : AttrDef<TenonDialect, "Predicate"> {
  let mnemonic = "predicate";
  let summary = "a predicate of a contract";
  let description = [{
    The text as it was written, the names of its variables, and its formula over them. The formula may be left out
    where the text says it all. The values of the constants that the text names may follow, for messages.

    ```mlir
    #tenon.predicate<"multiple_of(K, 4)", ["K"]>
    #tenon.predicate<"aligned(row, 4 * sizeof(E))", ["alignment(row)"], "(alignment(row) % 8) == 0", {"sizeof(E)" = 2}>
    ```
  }];
  let parameters = (ins StringRefParameter<>:$text, ArrayRefParameter<"::mlir::StringAttr">:$variables,
                        ArrayRefParameter<"::tenon::TermNode">:$formula, "::mlir::DictionaryAttr":$constants);
  let builders = [AttrBuilder<(ins "const ::tenon::Predicate&":$predicate)>];
  let hasCustomAssemblyFormat = 1;
}

#endif

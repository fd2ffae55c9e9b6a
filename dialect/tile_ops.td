// The operations on tiles: rectangles of a shared array, and matrices that lie across the registers of many threads.
#ifndef TENON_TILE_OPS
#define TENON_TILE_OPS

def HalfElement : AnyTypeOf<[F16, BF16, I16], "16-bit element">;

def PinOp : TenonOp<"pin", [Ordered, AllTypesMatch<["value", "result"]>]> {
  let summary = "gives its operand, so that nothing which follows from it can be moved out of a loop";
  let description = "Where each of a tile's elements lies is cheap to compute, and would take a register to keep.";
  let arguments = (ins Int:$value);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

def LoadMatricesOp : InstructionOp<"load_matrices"> {
  let summary = "a warp reads four 8 x 8 matrices from shared memory (ldmatrix)";
  let description = [{
    Lane i names row i % 8 of matrix i / 8. Each lane gets two elements of each matrix: those of row lane / 4 from
    column 2 * (lane % 4) on, or with `transposed` those of that column from that row on. Two neighbouring 8-bit floats
    count as one element.
  }];
  let scope = "Warp";
  let accesses = "{Kind::Read, getView(), &getIndexMutable(), getType().getNumElements()}";
  let arguments = (ins ViewType:$view, Int:$index, UnitAttr:$transposed);
  let results = (outs FixedVectorOfLengthAndType<[8, 16], [HalfElement, F8E4M3FN, F8E5M2]>:$result);
  let assemblyFormat = [{
    (`transposed` $transposed^)? $view `[` $index `]` attr-dict `:` qualified(type($view)) `,` type($index) `->`
    type($result)
  }];
}

def StoreMatricesOp : InstructionOp<"store_matrices"> {
  let summary = "the reverse of `tenon.load_matrices` (stmatrix)";
  let scope = "Warp";
  let architectures = [{ "arch >= 90" }];
  let accesses = "{Kind::Write, getView(), &getIndexMutable(), 8}";
  let arguments = (ins FixedVectorOfLengthAndType<[8], [HalfElement]>:$value, ViewType:$view, Int:$index);
  let assemblyFormat =
      "$value `,` $view `[` $index `]` attr-dict `:` type($value) `,` qualified(type($view)) `,` type($index)";
}

def TileProductOp : InstructionOp<"tile_product", [AllTypesMatch<["sums", "result"]>]> {
  let summary = "adds A x B to `sums`, which a warp holds with 16 `rows`, and a warp group with 64";
  let description = [{
    `sums` has four elements for each 8 columns, as for `tenon.mma`. B is a tile of a shared array that starts at the
    given row and column: `depth` rows of it, or with `bTransposed` that many columns. A is such a tile too, or a vector
    with one `a` of `tenon.mma` after the other. If it `isPaced`, the product before it ends first, which frees the
    registers of that one's A.

    `tenon-lower-tiles` leaves only those that `wgmma` can run. Each of those lasts until its `tenon.await_product`.
  }];
  let scopeInCpp = "getRows() == 64 ? Scope::WarpGroup : Scope::Warp";
  let accesses = "tilesOf(*this)";
  let architectures = "getKind().mmaArchitectures";
  let members = "const ProductKind& getKind();";
  let arguments = (ins FixedVectorOfRankAndType<[1], [F32]>:$sums, AnyType:$a, Int:$aRow, Int:$aColumn, ViewType:$b,
                       Int:$bRow, Int:$bColumn, I32Attr:$rows, I32Attr:$depth, UnitAttr:$aTransposed,
                       UnitAttr:$bTransposed, UnitAttr:$isPaced);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $a `[` $aRow `,` $aColumn `]` `,` $b `[` $bRow `,` $bColumn `]` `,` $sums attr-dict `:` type(operands) `->`
    type($result)
  }];
  let hasVerifier = 1;
}

def AwaitProductOp : InstructionOp<"await_product", [AllTypesMatch<["value", "result"]>]> {
  let summary = "gives `value` once the products that compute it have ended (wgmma.wait_group)";
  let description = [{
    A source's `wait` only uses its value. `tenon-lower-tiles` replaces it, and puts one with `isPlaced` before the
    first use of each product. That one counts as the last read of the product's tiles. If that use was a `wait`, it
    also `staysBehind` all the arithmetic before it.
  }];
  let scopeInCpp = "getIsPlaced() ? Scope::WarpGroup : Scope::Thread";
  let accesses = "tilesOf(*this)";
  let arguments = (ins FixedVectorOfRankAndType<[1], [F32]>:$value, UnitAttr:$isPlaced, UnitAttr:$staysBehind);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

// The target has `rows` x `columns` elements. The source gives its first `rowsLeft` x `columnsLeft`, and the rest are 0.
class TileCopyOp<string mnemonic> : InstructionOp<mnemonic> {
  let accesses = [{
    ViewAccess::tile(Kind::Read, getSource(), getSourceRow(), getSourceColumn(), getRows(), getColumns()),
    ViewAccess::tile(Kind::Copy, getTarget(), getTargetRow(), getTargetColumn(), getRows(), getColumns())
  }];
  dag ends = (ins ViewType:$target, Int:$targetRow, Int:$targetColumn, ViewType:$source, Int:$sourceRow,
                  Int:$sourceColumn, Int:$rowsLeft, Int:$columnsLeft, I32Attr:$rows, I32Attr:$columns);
  let assemblyFormat = [{
    $target `[` $targetRow `,` $targetColumn `]` `,` $source `[` $sourceRow `,` $sourceColumn `]` `has` $rowsLeft `,`
    $columnsLeft attr-dict `:` type(operands)
  }];
}

def CopyTileOp : TileCopyOp<"copy_tile"> {
  let summary = "all producers, or one warp of them, copy a tile of a read-only operand into a slot";
  let description = "`tenon-lower-tiles` makes it a `tenon.tensor_copy` of one thread, or small copies of all.";
  let scopeInCpp = "getByWarp() ? Scope::Warp : Scope::Block";
  let arguments = !con(ends, (ins UnitAttr:$byWarp));
}

def TensorCopyOp : TileCopyOp<"tensor_copy"> {
  let summary = "one producer starts such a copy, whose bytes the slot's barrier expects (cp.async.bulk.tensor)";
  let architectures = [{ "arch == 90" }];
  let arguments = ends;
}

#endif

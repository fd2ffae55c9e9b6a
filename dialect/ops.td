// The operations of the `tenon` dialect.
#ifndef TENON_OPS
#define TENON_OPS

include "dialect.td"
include "instruction.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class TenonOp<string mnemonic, list<Trait> traits = []> : Op<TenonDialect, mnemonic, traits>;

def Int : AnyTypeOf<[Index, I32, I64], "int">;
def Element : AnyTypeOf<[F32, F16, BF16, F8E4M3FN, F8E5M2, I8, I16, I32, I64], "element">;
def Packet : AnyTypeOf<[Element, FixedVectorOfRankAndType<[1], [Element]>], "element or vector">;

// An op that can fault or that orders memory counts as a write, so that no pass drops, merges or moves it: the
// simulator must meet every access that the source has.
def Ordered : MemoryEffects<[MemRead, MemWrite]>;

// The fields answer the questions of InstructionInterface. `architectures` and `accesses` are C++.
class InstructionOp<string mnemonic, list<Trait> traits = []>
    : TenonOp<mnemonic, traits # [Ordered, InstructionInterface]> {
  string scope = "Thread";
  code scopeInCpp = "Scope::" # scope;
  string sharing = "None";
  bit isBarrier = false;
  code architectures = [{ "" }];
  code accesses = "";
  code members = "";
  let extraClassDeclaration =
      "using Kind = ViewAccess::Kind;\n" #
      "Scope getScope() { return " # scopeInCpp # "; }\n" #
      "Sharing getSharing() { return Sharing::" # sharing # "; }\n" #
      "bool ordersMemory() { return " # !if(isBarrier, "true", "false") # "; }\n" #
      "::llvm::StringRef getArchitectures() { return " # architectures # "; }\n" #
      "ViewAccesses getViewAccesses() { return {" # accesses # "}; }\n" # members;
}

// Contracts and the launch.

def RequireOp : TenonOp<"require", [Ordered]> {
  let summary = "a predicate that must hold here";
  let description = [{
    `owner` is the kernel or motif whose contract states the predicate; without one it is a rule of the language,
    such as `overflow`. One that depends on shapes alone is checked by the dispatcher, any other by the simulator.
    The code after it may take it as a fact. It emits nothing.

    ```mlir
    tenon.require "contract-mismatch" of "read_packet" <"multiple_of(K, 4)", ["K"]> (%K : index)
    ```
  }];
  let arguments = (ins StrAttr:$rule, OptionalAttr<StrAttr>:$owner, PredicateAttr:$predicate, Variadic<Int>:$values);
  let assemblyFormat = "$rule (`of` $owner^)? $predicate (` ` `(` $values^ `:` type($values) `)`)? attr-dict";
  let hasVerifier = 1;
}

def LaunchOp : TenonOp<"launch", [Ordered]> {
  let summary = "the kernel's grid and block";
  let description = [{
    It follows the kernel's own predicates and precedes its body. `tenon-lay-out` replaces it with attributes.

    ```mlir
    tenon.launch grid(%N, %T, %c1) block(%c128)
    ```
  }];
  let arguments = (ins Int:$x, Int:$y, Int:$z, Int:$threads);
  let assemblyFormat = "`grid` `(` $x `,` $y `,` $z `)` `block` `(` $threads `)` attr-dict `:` type(operands)";
}

def ArgumentOp : TenonOp<"argument", [Pure]> {
  let summary = "a number that the request gives";
  let description = [{
    A dimension, a scalar parameter, `extent(v, axis)`, `stride(v, axis)` or `arch`, by name. `tenon-bind` turns the
    specialized ones into constants; those that stay in use are parameters of the CUDA kernel.

    ```mlir
    %K = tenon.argument "K" : index
    ```
  }];
  let arguments = (ins StrAttr:$name);
  let results = (outs AnyTypeOf<[Int, Element, I1]>:$result);
  let assemblyFormat = "$name attr-dict `:` type($result)";
}

def ThreadOp : TenonOp<"thread", [Pure]> {
  let summary = "the thread's index in its block; producers count from `first`, where theirs start";
  let arguments = (ins DefaultValuedOptionalAttr<I32Attr, "0">:$first);
  let results = (outs Int:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def BlockIndexOp : TenonOp<"block_index", [Pure]> {
  let summary = "the block's index on one axis of the grid";
  let arguments = (ins ConfinedAttr<I32Attr, [IntMinValue<0>, IntMaxValue<2>]>:$axis);
  let results = (outs Int:$result);
  let assemblyFormat = "$axis attr-dict `:` type($result)";
}

def GridSizeOp : TenonOp<"grid_size", [Pure]> {
  let summary = "an operand of the launch: the grid's extent on axis 0, 1 or 2, or for 3 the block's size";
  let description = "`tenon-bind` replaces it with that operand.";
  let arguments = (ins ConfinedAttr<I32Attr, [IntMinValue<0>, IntMaxValue<3>]>:$axis);
  let results = (outs Index:$result);
  let assemblyFormat = "$axis attr-dict";
}

// Views.

class RootViewOp<string mnemonic, list<Trait> traits> : TenonOp<mnemonic, traits # [AttrSizedOperandSegments]> {
  defvar shape = "`[` $extents `]` (`strides` `[` $strides^ `:` type($strides) `]`)?";
  string shapeFormat = shape # " attr-dict `:` type($extents) `->` qualified(type($result))";
  let hasVerifier = 1;
}

def OperandOp : RootViewOp<"operand", [Ordered]> {
  let summary = "a view in global memory that the request gives";
  let description = [{
    `access` is "in", "out" or "inout". Each axis but the last has a stride, in elements.

    ```mlir
    %w = tenon.operand "in" "w" [%N, %K] strides [%s : index] : index, index -> !tenon.view<f16, 2>
    ```
  }];
  let arguments = (ins StrAttr:$access, StrAttr:$name, Variadic<Int>:$extents, Variadic<Int>:$strides);
  let results = (outs ViewType:$result);
  let assemblyFormat = "$access $name " # shapeFormat;
  let extraClassDeclaration = [{ bool isWritten() { return getAccess() != "in"; } }];
}

def SharedOp : RootViewOp<"shared", []> {
  let summary = "a dense array in the block's shared memory";
  let description = [{
    Each op is one array, however often it runs. `tenon-lay-out` gives it its `offset` in bytes in the block's arena.

    ```mlir
    %partial = tenon.shared "partial" [%c4] : index -> !tenon.view<f32, 1>
    ```
  }];
  let arguments = (ins StrAttr:$name, Variadic<Int>:$extents, Variadic<Int>:$strides, OptionalAttr<I64Attr>:$offset);
  let results = (outs Res<ViewType, "", [MemAlloc]>:$result);
  let assemblyFormat = "$name " # shapeFormat;
}

def SubviewOp : TenonOp<"subview", [Ordered]> {
  let summary = "drops a view's first axis";
  let description = [{
    The index must be inside that axis.

    ```mlir
    %row = tenon.subview %w[%n] : !tenon.view<f16, 2>, index -> !tenon.view<f16, 1>
    ```
  }];
  let arguments = (ins ViewType:$view, Int:$index);
  let results = (outs ViewType:$result);
  let assemblyFormat =
      "$view `[` $index `]` attr-dict `:` qualified(type($view)) `,` type($index) `->` qualified(type($result))";
  let hasVerifier = 1;
}

def AlignmentOp : TenonOp<"alignment", [Pure]> {
  let summary = "the largest number of bytes that divides the address of each row";
  let description = [{
    That is the greatest common divisor of the view's address and of the strides, in bytes, of its outer axes that are
    longer than 1; it is 0 if one of them is empty. A shared array's own address counts as 16.
  }];
  let arguments = (ins ViewType:$view);
  let results = (outs Int:$result);
  let assemblyFormat = "$view attr-dict `:` qualified(type($view)) `->` type($result)";
}

def LoadOp : InstructionOp<"load"> {
  let summary = "reads an element or a packet of a row";
  let accesses = "{Kind::Read, getView(), &getIndexMutable(), lengthOf(getType())}";
  let description = [{
    One access of at most 16 bytes. It must lie inside the row, at an address that is a multiple of its size.

    ```mlir
    %packet = tenon.load %row[%k] : !tenon.view<f16, 1>, index -> vector<4xf16>
    ```
  }];
  let arguments = (ins ViewType:$view, Int:$index);
  let results = (outs Packet:$result);
  let assemblyFormat = "$view `[` $index `]` attr-dict `:` qualified(type($view)) `,` type($index) `->` type($result)";
  let hasVerifier = 1;
}

def StoreOp : InstructionOp<"store"> {
  let summary = "writes an element or a packet of a row, under the rules of `tenon.load`";
  let accesses = [{
    {getScatter() ? Kind::Scatter : Kind::Write, getView(), &getIndexMutable(), lengthOf(getValue().getType())}
  }];
  let description = [{
    With `scatter`, it is a relaxed atomic store of one element, to an operand that has no other kind of access. Two of
    those do not race: the element ends with the value of either.
  }];
  let arguments = (ins Packet:$value, ViewType:$view, Int:$index, UnitAttr:$scatter);
  let assemblyFormat =
      "$value `,` $view `[` $index `]` attr-dict `:` type($value) `,` qualified(type($view)) `,` type($index)";
  let hasVerifier = 1;
}

def AtomicOp : InstructionOp<"atomic"> {
  let summary = "combines an element with `value` in one step, and gives what it was; orders no other memory";
  let description = [{
    `combiner` is "add", "and", "or", "xor", "exchange", "min" or "max". With `expected`, an exchange happens only if
    the element equals that.

    ```mlir
    %old = tenon.atomic "add" %counts[%bin], %one : !tenon.view<i32, 1>, index
    ```
  }];
  let accesses = "{Kind::Atomic, getView(), &getIndexMutable(), 1}";
  let arguments = (ins StrAttr:$combiner, ViewType:$view, Int:$index, I32:$value, Optional<I32>:$expected,
                       UnitAttr:$isUnsigned);
  let results = (outs I32:$result);
  let assemblyFormat = [{
    (`unsigned` $isUnsigned^)? $combiner $view `[` $index `]` `,` $value (`if` $expected^)? attr-dict `:`
    qualified(type($view)) `,` type($index)
  }];
  let hasVerifier = 1;
}

// Copies that run beside the thread.

def CopyAsyncOp : InstructionOp<"copy_async"> {
  let summary = "starts a copy of `count` elements from a read-only operand to shared memory (cp.async)";
  let architectures = [{ getBulk() ? "arch >= 90" : "" }];
  let accesses = [{
    {Kind::Read, getSource(), &getSourceIndexMutable(), getCount()},
    {Kind::Copy, getTarget(), &getTargetIndexMutable(), getCount()}
  }];
  let description = [{
    The copy has 4, 8 or 16 bytes, and both ends follow the rules of `tenon.load`. It owns its destination until a
    `tenon.wait_copies` of the same thread covers it: any access in between is a race. It then counts as a write of
    that thread. Where `wanted` is false it writes zeros, and reads nothing.

    A `bulk` copy (cp.async.bulk) means the same, but has any multiple of 16 bytes, with both ends aligned to 16. Only
    lane 0 of a warp may start one.

    ```mlir
    tenon.copy_async 8 %tile[%i], %row[%k] : !tenon.view<f16, 1>, index, !tenon.view<f16, 1>, index
    ```
  }];
  let arguments = (ins I32Attr:$count, ViewType:$target, Int:$targetIndex, ViewType:$source, Int:$sourceIndex,
                       Optional<I1>:$wanted, UnitAttr:$bulk);
  let assemblyFormat = [{
    (`bulk` $bulk^)? $count $target `[` $targetIndex `]` `,` $source `[` $sourceIndex `]`
    (`if` $wanted^)? attr-dict `:`
    qualified(type($target)) `,` type($targetIndex) `,` qualified(type($source)) `,` type($sourceIndex)
  }];
  let hasVerifier = 1;
}

def CommitCopiesOp : InstructionOp<"commit_copies"> {
  let summary = "closes the thread's current group of copies, which may be empty (cp.async.commit_group)";
  let assemblyFormat = "attr-dict";
}

def WaitCopiesOp : InstructionOp<"wait_copies"> {
  let summary = "waits for all but the thread's newest `pending` closed groups (cp.async.wait_group)";
  let arguments = (ins ConfinedAttr<I32Attr, [IntMinValue<0>]>:$pending);
  let assemblyFormat = "$pending attr-dict";
}

def PrefetchOp : InstructionOp<"prefetch"> {
  let summary = "a hint to bring `count` elements of a read-only operand into L2 (cp.async.bulk.prefetch)";
  let accesses = "{Kind::Hint, getView(), &getIndexMutable(), getCount()}";
  let description = [{
    They follow the rules of a bulk copy's source, unless there is only one (prefetch.global.L2).

    ```mlir
    tenon.prefetch 256 %row[%k] : !tenon.view<f16, 1>, index
    ```
  }];
  let arguments = (ins I32Attr:$count, ViewType:$view, Int:$index);
  let assemblyFormat = "$count $view `[` $index `]` attr-dict `:` qualified(type($view)) `,` type($index)";
  let hasVerifier = 1;
}

// Launches that overlap. Neither op changes what a kernel computes.

def ReleaseNextOp : InstructionOp<"release_next"> {
  let summary = "lets the stream's next kernel start early (griddepcontrol.launch_dependents)";
  let assemblyFormat = "attr-dict";
}

def AwaitPreviousOp : InstructionOp<"await_previous"> {
  let summary = "waits until the stream's earlier work has ended (griddepcontrol.wait)";
  let description = [{
    A kernel has at most one, outside all branches and loops. Before it, only stable operands may be accessed.
  }];
  let assemblyFormat = "attr-dict";
}

// Collectives. All threads of the scope reach the same op together, in the same round of each loop.

def BarrierOp : InstructionOp<"barrier"> {
  let summary = "orders memory among the block's threads, or with `cluster` among those of its cluster (barrier.cluster)";
  let scope = "Block";
  let isBarrier = true;
  let arguments = (ins UnitAttr:$cluster);
  let assemblyFormat = "(`cluster` $cluster^)? attr-dict";
}

def BlockAnyOp : InstructionOp<"block_any"> {
  let summary = "a barrier that also tells whether `condition` holds in some thread (bar.red.or)";
  let description = "After `tenon-split-roles`, `withProducers` says that they take part, since they need the result.";
  let scope = "Block";
  let sharing = "Uniform";
  let isBarrier = true;
  let arguments = (ins I1:$condition, UnitAttr:$withProducers);
  let results = (outs I1:$result);
  let assemblyFormat = "$condition attr-dict";
}

def WarpBarrierOp : InstructionOp<"warp_barrier"> {
  let summary = "orders memory among the 32 lanes of a warp";
  let scope = "Warp";
  let isBarrier = true;
  let assemblyFormat = "attr-dict";
}

def ShuffleXorOp : InstructionOp<"shuffle_xor", [AllTypesMatch<["value", "result"]>]> {
  let summary = "the `value` of lane `lane ^ mask`";
  let scope = "Warp";
  let sharing = "Exchanged";
  let arguments = (ins AnyTypeOf<[Int, Packet, I1]>:$value, Int:$mask);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$value `,` $mask attr-dict `:` type($value) `,` type($mask)";
}

def ShuffleOp : InstructionOp<"shuffle", [AllTypesMatch<["value", "result"]>]> {
  let summary = "the `value` of lane `source`";
  let scope = "Warp";
  let sharing = "Exchanged";
  let arguments = (ins AnyTypeOf<[Int, Packet, I1]>:$value, Int:$source);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$value `,` $source attr-dict `:` type($value) `,` type($source)";
}

def BallotOp : InstructionOp<"ballot"> {
  let summary = "a word whose bit i is the `condition` of lane i (vote.sync.ballot)";
  let scope = "Warp";
  let sharing = "Uniform";
  let arguments = (ins I1:$condition);
  let results = (outs I32:$result);
  let assemblyFormat = "$condition attr-dict";
}

def WarpScanOp : InstructionOp<"warp_scan", [AllTypesMatch<["value", "result"]>]> {
  let summary = "the sum of `value` over this lane and those below it";
  let description = [{
    In each of five steps a lane adds the sum so far of the lane that is 1, 2, 4, 8 and 16 below it, if there is one.
  }];
  let scope = "Warp";
  let arguments = (ins AnyTypeOf<[Int, F32]>:$value);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

def WarpMaxOp : InstructionOp<"warp_max"> {
  let summary = "the largest `value` of the warp's lanes, taken as unsigned (redux.sync)";
  let scope = "Warp";
  let sharing = "Uniform";
  let arguments = (ins I32:$value);
  let results = (outs I32:$result);
  let assemblyFormat = "$value attr-dict";
}

def ProductInput : FixedVectorOfRankAndType<[1], [F16, BF16, I8, F8E4M3FN, F8E5M2]>;

// Its operands are of a kind that tensor_cores.h lists. Two flags say that the bytes of A or of B are unsigned.
class ProductOp<string mnemonic, string a, string b, list<Trait> traits> : InstructionOp<mnemonic, traits> {
  dag signs = (ins UnitAttr:$aUnsigned, UnitAttr:$bUnsigned);
  let members = "::tenon::Element getAElement() { return productInputOf(" # a # ", getAUnsigned()); }\n" #
                "::tenon::Element getBElement() { return productInputOf(" # b # ", getBUnsigned()); }\n" #
                "const ProductKind& getKind() { return productKindOf(getAElement()); }\n";
  let results = (outs AnyType:$result);
  let hasVerifier = 1;
}

def MmaOp : ProductOp<"mma", "getA().getType()", "getB().getType()", [AllTypesMatch<["c", "result"]>]> {
  let summary = "a warp's 16 x K by K x 8 matrix product, added to c (mma.sync.m16n8k16 and m16n8k32)";
  let scope = "Warp";
  let architectures = "getKind().mmaArchitectures";
  let description = [{
    With w elements in 32 bits, K is 8 w. With `g = lane / 4` and `q = lane % 4`, element i of a lane's vectors is

    | | row | column |
    | --- | --- | --- |
    | a | `g + 8 * (i / w % 2)` | `w * q + i % w + 4 * w * (i / w / 2)` |
    | b | `w * q + i % w + 4 * w * (i / w)` | `g` |
    | c, result | `g + 8 * (i / 2)` | `2 * q + i % 2` |

    Products are exact. Sums of integers wrap, and the others have at least f32's precision; their order and rounding
    are the hardware's.
  }];
  let arguments = !con((ins ProductInput:$a, ProductInput:$b, FixedVectorOfLengthAndType<[4], [F32, I32]>:$c), signs);
  let assemblyFormat = "$a `,` $b `,` $c attr-dict `:` type($a) `,` type($b) `,` type($c)";
}

def WgmmaOp : ProductOp<"wgmma", "getA().front().getType()",
                        "getKind().depth() == 16 ? getA().front().getType() : getTile().getType().getElement()",
                        [AllTypesMatch<["sums", "result"]>]> {
  let summary = "four warps' 64 x 4 K by 4 K x N matrix product, added to `sums` (wgmma.mma_async)";
  let scope = "WarpGroup";
  let architectures = [{ "arch == 90" }];
  let accesses = "{Kind::Read, getTile(), nullptr, 8 * getKind().depth() * lengthOf(getSums().getType())}";
  let description = [{
    Each warp has 16 rows. `a` is its four steps of K columns, each laid out as for `tenon.mma`. `sums` has N / 2
    elements, four for each 8 columns, also as for `tenon.mma`. `tile` is a whole row of a shared array, of 4 K N
    elements: B[k, n] is `tile[4 K n + (k ^ K / 2 (n % 8))]`. Every thread reads all of it, at this op.

    ```mlir
    %d = tenon.wgmma [%a0, %a1, %a2, %a3], %tile, %c
        : [vector<8xf16>, vector<8xf16>, vector<8xf16>, vector<8xf16>], !tenon.view<f16, 1>, vector<32xf32>
    ```
  }];
  let arguments = !con((ins FixedVectorOfRankAndType<[1], [F32, I32]>:$sums, ViewType:$tile, Variadic<ProductInput>:$a), signs);
  let assemblyFormat =
      "`[` $a `]` `,` $tile `,` $sums attr-dict `:` `[` type($a) `]` `,` qualified(type($tile)) `,` type($sums)";
}

// Arithmetic and control.

def ModOp : TenonOp<"mod", [NoMemoryEffect]> {
  let summary = "the remainder of a division that rounds down, by a positive divisor; gone after `tenon-lower-ints`";
  let arguments = (ins Index:$lhs, Index:$rhs);
  let results = (outs Index:$result);
  let assemblyFormat = "$lhs `,` $rhs attr-dict";
}

def SaturateOp : TenonOp<"saturate", [Pure]> {
  let summary = "an f32 as an integer: truncates, saturates, and gives 0 for NaN";
  let arguments = (ins F32:$value, UnitAttr:$isUnsigned);
  let results = (outs AnyTypeOf<[Index, I8, I16, I32, I64]>:$result);
  let assemblyFormat = "(`unsigned` $isUnsigned^)? $value attr-dict `:` type($result)";
}

def PermuteBytesOp : TenonOp<"permute_bytes", [Pure]> {
  let summary = "picks four bytes of eight (prmt)";
  let description = [{
    `low` holds bytes 0 to 3 and `high` bytes 4 to 7. Byte i of the result is the one that the three low bits of the
    selector's nibble i name; if the nibble's top bit is set, it is eight copies of that byte's sign bit instead.
  }];
  let arguments = (ins I32:$low, I32:$high, I32:$selector);
  let results = (outs I32:$result);
  let assemblyFormat = "$low `,` $high `,` $selector attr-dict";
}

def LookUpOp : TenonOp<"look_up", [Pure]> {
  let summary = "a word of a constant table";
  let description = [{
    The table's length is a power of two, and only that many of the index's low bits count.
  }];
  let arguments = (ins I32:$index, DenseI32ArrayAttr:$table);
  let results = (outs I32:$result);
  let assemblyFormat = "$index `in` $table attr-dict";
}

def SelectBitsOp : TenonOp<"select_bits", [Pure]> {
  let summary = "`(ones & mask) | (zeros & ~mask)` in one instruction (lop3)";
  let arguments = (ins I32:$mask, I32:$ones, I32:$zeros);
  let results = (outs I32:$result);
  let assemblyFormat = "$mask `,` $ones `,` $zeros attr-dict";
}

def PrintOp : TenonOp<"print", [Ordered]> {
  let summary = "a line that the simulator shows; it emits nothing";
  let description = [{
    Each value stands between two of `texts`. With `explains`, the line is not shown, but joins the message of the
    `tenon.require` that fails next.
  }];
  let arguments = (ins StrArrayAttr:$texts, Variadic<AnyType>:$values, DenseBoolArrayAttr:$areUnsigned,
                       UnitAttr:$explains);
  let assemblyFormat = "$texts `(` $values `)` attr-dict (`:` type($values)^)?";
}

def StopIfOp : TenonOp<"stop_if", [Ordered]> {
  let summary = "says that the loop's remaining rounds do nothing";
  let description = [{
    `scf.for` has no early exit, so a `return` or a `break` sets a carried flag that guards the body. Where the
    condition is a carried value of the loop that holds this op, and is true, the loop may end at once with its carried
    values as its results. Anywhere else the op does nothing.
  }];
  let arguments = (ins I1:$condition);
  let assemblyFormat = "$condition attr-dict";
  let extraClassDeclaration = [{ bool stopsLoop(); }];
  let hasCanonicalizeMethod = 1;
}

include "pipeline_ops.td"
include "reference_ops.td"
include "tile_ops.td"

#endif

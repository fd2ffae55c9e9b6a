// Emits small kernels, compiles them with NVRTC, and reads the text and the PTX.
#include "compiler/cuda/emitter.h"

#include <catch2/catch.hpp>
#include <mlir/Parser/Parser.h>

#include "contracts/text.h"
#include "dialect/dialect.h"
#include "runtime/cuda/nvrtc.h"

namespace tenon {
namespace {

using Catch::Contains;

CudaSource emitModule(const std::string& text, int arch) {
  mlir::MLIRContext context(ir::makeRegistry(), mlir::MLIRContext::Threading::DISABLED);
  context.loadAllAvailableDialects();
  const auto module = mlir::parseSourceString<mlir::ModuleOp>(text, &context);
  REQUIRE(module);
  return emitCuda(*module, arch);
}

std::string kernelWith(const std::string& body) {
  return "func.func @test() attributes {tenon.threads = 64, tenon.shared_bytes = 1024} {\n"
         "%c0 = arith.constant 0 : i32\n%c1 = arith.constant 1 : i32\n%c8 = arith.constant 8 : i32\n"
         "%n = tenon.argument \"n\" : i32\n%t = tenon.thread : i32\n" +
         body + "\nreturn\n}";
}

struct Compiled {
  std::string text;
  std::string ptx;
};

// Whatever is emitted must pass ptxas without a warning, and keep its values in registers.
Compiled compileModule(const std::string& module, int arch) {
  const CudaSource source = emitModule(module, arch);
  INFO(source.text);
  CHECK(compileCuda(source.text, arch, CudaOutput::Cubin).log.empty());
  const std::string ptx = compileCuda(source.text, arch, CudaOutput::Ptx).bytes;
  CHECK_THAT(ptx, Contains(".entry " + source.entry + "(") && !Contains(".local"));
  return {source.text, ptx};
}

Compiled compile(const std::string& body, int arch = 80) { return compileModule(kernelWith(body), arch); }

// Builds a body in which each result is stored, so that none is dropped.
class Ops {
 public:
  Ops() {
    for (const char* element : {"i8", "i16", "i32", "f16", "bf16", "f32"}) {
      text_ +=
          concat("%", element, " = tenon.operand \"inout\" \"", element, "s\" [%n] : i32 -> ", viewOf(element), "\n");
    }
  }

  const std::string& text() const { return text_; }

  static std::string typeOf(const std::string& element, int count) {
    return count == 1 ? element : concat("vector<", count, "x", element, ">");
  }

  template <class... Parts>
  std::string add(const Parts&... parts) {
    const std::string name = concat("%v", count_++);
    text_ += concat(name, " = ", parts..., "\n");
    return name;
  }

  std::string load(const std::string& element, int count = 1) {
    if (element == "i1") return add("arith.trunci ", load("i8"), " : i8 to i1");
    if (element == "i64") return add("arith.extsi ", load("i32"), " : i32 to i64");
    const std::string index = nextIndex();
    return add("tenon.load %", element, "[", index, "] : ", viewOf(element), ", i32 -> ", typeOf(element, count));
  }

  void store(const std::string& value, const std::string& element, int count = 1) {
    if (element == "i1") return store(add("arith.extui ", value, " : i1 to i8"), "i8");
    if (element == "i64") return store(add("arith.trunci ", value, " : i64 to i32"), "i32");
    const std::string index = nextIndex();
    text_ += concat("tenon.store ", value, ", %", element, "[", index, "] : ", typeOf(element, count), ", ",
                    viewOf(element), ", i32\n");
  }

  // An op whose operands and result have one type.
  void apply(const std::string& op, int arity, const std::string& element, int count = 1) {
    std::vector<std::string> operands(arity);
    for (std::string& operand : operands) operand = load(element, count);
    store(add(op, " ", join(operands), " : ", typeOf(element, count)), element, count);
  }

  void cast(const std::string& op, const std::string& from, const std::string& to, int count = 1) {
    store(add(op, " ", load(from, count), " : ", typeOf(from, count), " to ", typeOf(to, count)), to, count);
  }

 private:
  static std::string viewOf(const std::string& element) { return "!tenon.view<" + element + ", 1>"; }
  std::string nextIndex() { return add("arith.constant ", 16 * count_, " : i32"); }

  std::string text_;
  int count_ = 0;
};

TEST_CASE("a reduction reads like its source") {
  const auto [text, ptx] = compile(R"mlir(
    %s = tenon.argument "stride(w, 0)" : i32
    %unread = arith.muli %n, %n : i32 loc("unread"("a.tn":1:1))
    %w = tenon.operand "in" "w" [%unread, %n] strides [%s : i32] : i32, i32 -> !tenon.view<f16, 2>
    %y = tenon.operand "out" "y" [%n] : i32 -> !tenon.view<f32, 1>
    tenon.require "overflow" <"K > 0", ["K"]> (%unread : i32)
    %aligned = tenon.alignment %w : !tenon.view<f16, 2> -> i32
    tenon.require "misaligned" <"K > 0", ["K"]> (%aligned : i32)
    %b = tenon.block_index 0 : i32
    %row = tenon.subview %w[%b] : !tenon.view<f16, 2>, i32 -> !tenon.view<f16, 1> loc("row"("dir/a.tn":7:1))
    %zero = arith.constant 0.0 : f32 loc("acc"("a.tn":8:1))
    %first = arith.muli %t, %c8 overflow<nsw> : i32
    %end = arith.addi %n, %c1 overflow<nsw> : i32
    %sum = scf.for %k = %first to %end step %c8 iter_args(%acc = %zero) -> f32 : i32 {
      %p = tenon.load %row[%k] : !tenon.view<f16, 1>, i32 -> vector<8xf16> loc("p"("a.tn":9:1))
      %q = arith.mulf %p, %p : vector<8xf16>
      %r = vector.bitcast %q : vector<8xf16> to vector<4xi32>
      %r0 = vector.extract %r[0] : i32 from vector<4xi32>
      %r1 = vector.extract %r[1] : i32 from vector<4xi32>
      %r2 = vector.extract %r[2] : i32 from vector<4xi32>
      %r3 = vector.extract %r[3] : i32 from vector<4xi32>
      %m = tenon.select_bits %r0, %r1, %r2
      %u = tenon.permute_bytes %m, %r3, %n
      %f = arith.bitcast %u : i32 to f32
      %next = arith.addf %acc, %f : f32
      scf.yield %next : f32
    }
    %other = tenon.shuffle_xor %sum, %c1 : f32, i32
    %leads = arith.cmpi eq, %t, %c0 : i32
    scf.if %leads {
      tenon.store %other, %y[%b] : f32, !tenon.view<f32, 1>, i32
    })mlir",
                                   GENERATE(80, 120));
  CHECK_THAT(text, Contains("__launch_bounds__(64) tenon_test(\n    int n,\n    int stride_w_0,\n"
                            "    const f16* __restrict__ w,\n    float* y) {"));
  CHECK_THAT(text, Contains("w_base = (const char*)w + (long long)block_x * (long long)stride_w_0 * 2;"));
  CHECK_THAT(text, Contains("const int end = n + 1;") && Contains("for (int i = thread * 8; i < end; i += 8) {"));
  CHECK_THAT(text, Contains("// a.tn:9\n    const uint4 p = *(const uint4*)(w_base + (long long)i * 2);") &&
                       Contains("acc = acc + "));
  CHECK_THAT(text, Contains("if (thread == 0) {") && Contains("    y[block_x] = other;\n  }\n"));
  CHECK_THAT(text, !Contains("unread") && !Contains("#pragma") && !Contains("bf16") && !Contains("arena"));
  CHECK_THAT(ptx, Contains("ld.global.nc.v4.") && Contains("mul.rn.f16x2") && Contains("lop3") && Contains("prmt"));
}

TEST_CASE("a pipeline of copies feeds the tensor cores") {
  const auto [text, ptx] = compile(R"(
    %c64 = arith.constant 64 : i32
    %x = tenon.operand "in" "x" [%n] : i32 -> !tenon.view<f16, 1>
    %y = tenon.operand "out" "y" [%n] : i32 -> !tenon.view<f32, 1>
    %w = tenon.operand "in" "w" [%n] : i32 -> !tenon.view<f16, 1>
    %tile = tenon.shared "tile" [%c8, %c64] strides [%c64 : i32] {offset = 16} : i32, i32 -> !tenon.view<f16, 2>
    %zero = arith.constant dense<0.0> : vector<4xf32>
    %sum = scf.for %k = %c0 to %n step %c1 iter_args(%acc = %zero) -> vector<4xf32> : i32 {
      %row = tenon.subview %tile[%k] : !tenon.view<f16, 2>, i32 -> !tenon.view<f16, 1>
      tenon.copy_async 8 %row[%t], %x[%k] : !tenon.view<f16, 1>, i32, !tenon.view<f16, 1>, i32
      tenon.copy_async 4 %row[%t], %x[%k] : !tenon.view<f16, 1>, i32, !tenon.view<f16, 1>, i32
      tenon.copy_async 2 %row[%t], %x[%k] : !tenon.view<f16, 1>, i32, !tenon.view<f16, 1>, i32
      tenon.commit_copies
      tenon.wait_copies 1
      tenon.barrier
      %a = tenon.load %row[%t] : !tenon.view<f16, 1>, i32 -> vector<8xf16>
      %b = tenon.load %w[%k] : !tenon.view<f16, 1>, i32 -> vector<4xf16>
      %d = tenon.mma %a, %b, %acc : vector<8xf16>, vector<4xf16>, vector<4xf32>
      %a2 = arith.bitcast %a : vector<8xf16> to vector<8xbf16>
      %b2 = arith.constant dense<1.0> : vector<4xbf16>
      %e = tenon.mma %a2, %b2, %d : vector<8xbf16>, vector<4xbf16>, vector<4xf32>
      tenon.warp_barrier
      scf.yield %e : vector<4xf32>
    }
    tenon.store %sum, %y[%t] : vector<4xf32>, !tenon.view<f32, 1>, i32)",
                                   GENERATE(80, 120));
  CHECK_THAT(text, Contains("tile_base = shared_base(") && Contains("shared_at(tile_base + unsigned(i) * 128 + 16u)"));
  CHECK_THAT(text, Contains("#pragma unroll 1\n  for (") && Contains("__syncthreads();") && Contains("__syncwarp();"));
  CHECK_THAT(text, Contains("0x3f803f80u, 0x3f803f80u, ") && !Contains("pack_halves"));
  for (const char* instruction : {"cp.async.cg.shared.global.L2::128B", "cp.async.ca.shared.global",
                                  "cp.async.commit_group", "cp.async.wait_group 1", "ld.shared.v4.", "ld.global.nc.v2.",
                                  "st.global.v4.", "f32.f16.f16.f32", "f32.bf16.bf16.f32"}) {
    CHECK_THAT(ptx, Contains(instruction));
  }
}

TEST_CASE("carried values move in parallel, and nothing moves into a loop") {
  const std::string text = compile(R"(
    %y = tenon.operand "out" "y" [%n] : i32 -> !tenon.view<i32, 1>
    %stop = tenon.argument "stop" : i1
    %a0 = arith.constant 2 : i32 loc("a"("a.tn":1:1))
    %b0 = arith.constant 3 : i32 loc("b"("a.tn":1:1))
    %outside = arith.muli %n, %t overflow<nsw> : i32
    %r:4 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %a0, %b = %b0, %done = %stop, %dead = %c8)
        -> (i32, i32, i1, i32) : i32 {
      tenon.stop_if %done
      %next = arith.subi %a, %outside overflow<nsw> : i32
      %big = arith.cmpi sgt, %a, %c8 : i32
      %flag = scf.if %big -> i1 {
        %true = arith.constant true
        scf.yield %true : i1
      } else {
        scf.yield %done : i1
      }
      %more = arith.xori %dead, %i : i32
      scf.yield %b, %next, %flag, %more : i32, i32, i1, i32
    }
    tenon.store %r#0, %y[%r#1] : i32, !tenon.view<i32, 1>, i32)")
                               .text;
  CHECK_THAT(text, Contains("bool stop") && Contains("const int product = n * thread;"));
  CHECK_THAT(text, Contains("if (carried) break;") && Contains("if (a > 8) {") && !Contains("^"));
  CHECK_THAT(text, Contains("const int next_b = a - product;\n    a = b;\n    b = next_b;\n    carried = chosen;"));
}

TEST_CASE("every integer op compiles at every width") {
  Ops ops;
  for (const auto& [element, count] : {std::pair{"i8", 1}, {"i16", 1}, {"i32", 1}, {"i64", 1}, {"i8", 4}, {"i16", 2}}) {
    for (const std::string op : {"addi", "subi", "muli", "divui", "remui", "divsi", "remsi", "floordivsi", "ceildivsi",
                                 "minsi", "maxsi", "minui", "maxui", "andi", "ori", "xori", "shli", "shrsi", "shrui"}) {
      ops.apply("arith." + op, 2, element, count);
    }
  }
  for (const std::string element : {"i1", "i8", "i16", "i32", "i64"}) {
    for (const char* predicate : {"eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"}) {
      const std::string lhs = ops.load(element);
      ops.store(ops.add("arith.cmpi ", predicate, ", ", lhs, ", ", ops.load(element), " : ", element), "i1");
    }
    ops.store(ops.add("tenon.shuffle_xor ", ops.load(element), ", %n : ", element, ", i32"), element);
  }
  for (const char* op : {"arith.andi", "arith.ori", "arith.xori"}) ops.apply(op, 2, "i1");
  ops.cast("arith.extsi", "i1", "i32");
  ops.cast("arith.extsi", "i8", "i16", 8);
  ops.cast("arith.extui", "i16", "i32", 4);
  ops.cast("arith.trunci", "i32", "i8", 2);
  const std::string text = compile(ops.text(), GENERATE(80, 120)).text;
  CHECK_THAT(text, Contains("u8(i8(i8s_value11) / i8(i8s_value12))") && Contains("floor_div64("));
}

TEST_CASE("only an integer that cannot overflow is signed") {
  Ops ops;
  ops.store(ops.add("arith.muli %n, %t : i32"), "i32");
  ops.store(ops.add("arith.subi %n, ", ops.add("arith.subi %t, %c1 overflow<nsw> : i32"), " overflow<nsw> : i32"),
            "i32");
  ops.store(ops.add("arith.shrsi ", ops.add("arith.addi %n, %c1 : i32"), ", %c8 : i32"), "i32");
  ops.store(ops.add("arith.floordivsi %n, %c8 : i32"), "i32");
  ops.store(ops.add("arith.minsi %n, ", ops.add("arith.constant -2147483648 : i32"), " : i32"), "i32");
  const std::string wide = ops.add("arith.extui %n : i32 to i64");
  ops.store(ops.add("arith.shli ", ops.add("arith.constant 1 : i64"), ", ", wide, " : i64"), "i64");
  const std::string text = compile(ops.text()).text;
  for (const char* expression : {"= unsigned(n) * thread;", "= n - (thread - 1);", "= int(unsigned(n) + 1) >> 8;",
                                 "= n >> 3;", "= min(n, (-2147483647 - 1));", "1ULL << (long long)unsigned(n)"}) {
    CHECK_THAT(text, Contains(expression));
  }
}

TEST_CASE("every float op compiles, and narrow vectors use the paired instructions") {
  Ops ops;
  for (const std::string element : {"f32", "f16", "bf16"}) {
    for (const int count : {1, 4}) {
      for (const std::string op : {"addf", "subf", "mulf", "divf", "minnumf", "maxnumf"}) {
        ops.apply("arith." + op, 2, element, count);
      }
      for (const char* op : {"arith.negf", "math.absf", "math.exp", "math.sqrt"}) ops.apply(op, 1, element, count);
      ops.apply("math.fma", 3, element, count);
      for (const char* integer : {"i8", "i32"}) {
        for (const char* op : {"arith.sitofp", "arith.uitofp"}) ops.cast(op, integer, element, count);
      }
      if (element == "f32") continue;
      ops.cast("arith.extf", element, "f32", count);
      ops.cast("arith.truncf", "f32", element, count);
    }
  }
  const int arch = GENERATE(80, 120);
  const auto [text, ptx] = compile(ops.text(), arch);
  for (const std::string type : {"f16x2", "bf16x2"}) {
    for (const char* op : {"fma.rn.", "neg.", "min.", "max.", "cvt.rn."}) CHECK_THAT(ptx, Contains(op + type));
    for (const char* op : {"add.rn.", "sub.rn.", "mul.rn."}) {
      CHECK((ptx.find(op + type) != std::string::npos) == (type == "f16x2" || arch >= 90));
    }
  }
  CHECK_THAT(text, Contains("to_bf16(round_to_odd_i64("));
}

TEST_CASE("NaN and infinity keep their meaning") {
  Ops ops;
  const std::string x = ops.load("f32");
  const std::string infinity = ops.add("arith.constant 0xff800000 : f32");
  for (const char* predicate :
       {"false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "ueq", "ugt", "uge", "ult", "ule", "une", "uno"}) {
    ops.store(ops.add("arith.cmpf ", predicate, ", ", x, ", ", infinity, " : f32"), "i1");
  }
  for (const char* integer : {"i8", "i16", "i32", "i64"}) {
    for (const char* sign : {"", "unsigned "}) ops.store(ops.add("tenon.saturate ", sign, x, " : ", integer), integer);
  }
  ops.store(ops.add("arith.constant dense<[0x7fc00000, -0.0, 0.1, 1.0e20]> : vector<4xf32>"), "f32", 4);
  const auto [text, ptx] = compile(ops.text(), GENERATE(80, 120));
  CHECK_THAT(text,
             Contains("!(f32s_value >= __uint_as_float(0xff800000u))") && Contains("a == a ? truncate_i64(a) : 0"));
  CHECK_THAT(text, Contains("make_float4(__uint_as_float(0x7fc00000u), -0.0f, 0.1f, 1e+20f)"));
  CHECK_THAT(ptx, Contains("st.global.v4."));
}

TEST_CASE("moving whole words costs nothing") {
  Ops ops;
  const std::string words = ops.load("i32", 4);
  const std::string halves = ops.add("vector.bitcast ", words, " : vector<4xi32> to vector<8xf16>");
  const auto pick = [&](std::initializer_list<int> lanes) {
    std::vector<std::string> elements;
    for (const int lane : lanes)
      elements.push_back(ops.add("vector.extract ", halves, "[", lane, "] : f16 from vector<8xf16>"));
    return ops.add("vector.from_elements ", join(elements), " : vector<4xf16>");
  };
  const std::string picked = pick({6, 7, 2, 3});
  ops.store(picked, "f16", 4);
  ops.store(pick({1, 0, 4, 5}), "f16", 4);
  const std::string same = ops.add("vector.broadcast ", ops.load("f16"), " : f16 to vector<4xf16>");
  const std::string less = ops.add("arith.cmpi slt, %t, %n : i32");
  const std::string chosen = ops.add("arith.select ", less, ", ", picked, ", ", same, " : vector<4xf16>");
  ops.store(ops.add("tenon.shuffle_xor ", chosen, ", %c1 : vector<4xf16>, i32"), "f16", 4);
  const std::string text = compile(ops.text()).text;
  CHECK_THAT(text, Contains("= make_uint2(i32s_packet.w, i32s_packet.y);"));
  CHECK_THAT(text, Contains("= pack_halves(high_half(i32s_packet.x), f16(i32s_packet.x));"));
  CHECK_THAT(text, Contains("= each ? i32s_packet.w : value2_0;") && Contains("= each ? i32s_packet.y : value2_0;"));
}

TEST_CASE("no name or text from the source changes the code") {
  std::string body = "%y = tenon.operand \"out\" \"float\" [%n] : i32 -> !tenon.view<i32, 1>\n";
  int count = 0;
  for (const char* name : {"int", "int_", "threadIdx", "min", "f16", "arena", "__syncthreads", "NULL", "n", "n", "n2",
                           "thread", "tenon_exp", "cudaStreamDefault", "CUDART_VERSION", "9", "_", "\\C3\\A9; x"}) {
    const std::string value = concat("%v", count++);
    body += concat(value, " = arith.minsi %n, %t : i32 loc(\"", name, R"("("a\0A#error\\":)", count, ":1))\n",
                   "tenon.store ", value, ", %y[", value, "] : i32, !tenon.view<i32, 1>, i32\n");
  }
  std::string module = kernelWith(body);
  const std::string head = "@test() attributes {";
  module.replace(module.find(head), head.size(), R"(@exp() attributes {tenon.instance = "exp<f16>\0A#error\\", )");
  const std::string text = compileModule(module, 80).text;
  CHECK_THAT(text, Catch::StartsWith("// exp<f16> #error \n") && Contains(" tenon_exp("));
  CHECK_THAT(text, Contains("int* float_") && Contains("int min_ = min(n, thread);") && Contains("int n3 = "));
}

TEST_CASE("what has no CUDA form is an error") {
  Ops ops;
  ops.apply("math.atan", 1, "f32");
  CHECK_THROWS_WITH(emitModule(kernelWith(ops.text()), 80), "the op math.atan has no CUDA form");
  CHECK_THROWS_WITH(emitModule(kernelWith("%k = tenon.argument \"K\" : index"), 80), "the type index has no CUDA form");
  CHECK_THROWS_WITH(emitModule("func.func @test() { return }", 80), Contains("laid out"));
}

}  // namespace
}  // namespace tenon

// Defines each helper once, and picks those that a kernel names.
#include "compiler/cuda/prelude.h"

#include <set>
#include <vector>

#include <llvm/ADT/STLExtras.h>

#include "compiler/cuda/names.h"
#include "contracts/floats.h"
#include "contracts/text.h"
#include "dialect/queries.h"

namespace tenon::cuda {
namespace {

// A definition may use those before it.
class Prelude {
 public:
  explicit Prelude(int arch) {
    addTypes(arch);
    addIntegers();
    addSaturations();
    addConversions();
    addNarrowFloat("f16", true);
    addNarrowFloat("bf16", arch >= 90);
    addByteFloat("e4m3", kE4M3, arch >= 90);
    addByteFloat("e5m2", kE5M2, arch >= 90);
    addProducts();
    addFastMath();
    addScan();
    addBases();
    addCopies();
    addBulkCopies();
    addTiles();
    llvm::append_range(definitions_, tileDefinitions(arch));
  }

  const std::vector<Definition>& definitions() const { return definitions_; }

 private:
  void function(const std::string& result, const std::string& name, const std::string& parameters,
                const std::vector<std::string>& lines) {
    definitions_.push_back({name, concat("\n__device__ __forceinline__ ", result, " ", name, "(", parameters, ") {\n  ",
                                         join(lines, "\n  "), "\n}\n")});
  }

  static std::string constraintOf(const std::string& type) {
    if (type == "float") return "f";
    if (type.ends_with("long long")) return "l";
    return type.ends_with("16") ? "h" : "r";
  }

  // A function that is pure PTX. Its result is %0, and its parameters, which have one type, follow.
  void instruction(const std::string& result, const std::string& name, const std::string& type,
                   const std::vector<std::string>& parameters, const std::string& ptx) {
    const auto declare = [&](const std::string& parameter) { return type + " " + parameter; };
    const auto bind = [&](const std::string& parameter) { return "\"" + constraintOf(type) + "\"(" + parameter + ")"; };
    const std::string statement =
        concat("asm(\"", ptx, ";\" : \"=", constraintOf(result), "\"(d) : ", join(parameters, ", ", bind), ");");
    function(result, name, join(parameters, ", ", declare), {result + " d;", statement, "return d;"});
  }

  void addTypes(int arch) {
    definitions_ = {
        {"i8", "using i8 = signed char;\n"},
        {"u8", "using u8 = unsigned char;\n"},
        {"f8_e4m3", "using f8_e4m3 = unsigned char;  // its bits\n"},
        {"f8_e5m2", "using f8_e5m2 = unsigned char;  // its bits\n"},
        {"i16", "using i16 = short;\n"},
        {"u16", "using u16 = unsigned short;\n"},
        {"f16", "using f16 = unsigned short;  // its bits; an `unsigned` holds two\n"},
        {"bf16", "using bf16 = unsigned short;  // its bits; an `unsigned` holds two\n"},
        // The swizzle of a wgmma's tile repeats every 1024 bytes.
        {"arena", concat("extern __shared__ __align__(", arch >= 90 ? 1024 : 128, ") unsigned char arena[];\n")},
    };
  }

  void addIntegers() {
    for (const auto& [type, suffix] : {std::pair{"int", ""}, {"long long", "64"}}) {
      const std::string parameters = concat(type, " a, ", type, " b");
      function(type, concat("floor_div", suffix), parameters, {"return a / b - (a % b < 0);"});
      function(type, concat("ceil_div", suffix), parameters, {"return a / b + (a % b > 0);"});
    }
    instruction("unsigned", "pack_halves", "u16", {"low", "high"}, "mov.b32 %0, {%1, %2}");
    instruction("u16", "high_half", "unsigned", {"pair"}, "mov.b32 {_, %0}, %1");
    function("unsigned", "pack_bytes", "u8 a, u8 b, u8 c, u8 d", {"return a | b << 8 | c << 16 | unsigned(d) << 24;"});
    function("long long", "join_words", "unsigned low, unsigned high",
             {"return (unsigned long long)high << 32 | low;"});
    function("unsigned", "high_word", "unsigned long long pair", {"return pair >> 32;"});
    instruction("unsigned", "permute_bytes", "unsigned", {"low", "high", "selector"}, "prmt.b32 %0, %1, %2, %3");
    // The table is (0xf0 & 0xcc) | (~0xf0 & 0xaa).
    instruction("unsigned", "select_bits", "unsigned", {"mask", "ones", "zeros"}, "lop3.b32 %0, %1, %2, %3, 0xca");
  }

  void addSaturations() {
    instruction("int", "saturate_i32", "float", {"a"}, "cvt.rzi.s32.f32 %0, %1");
    instruction("unsigned", "saturate_u32", "float", {"a"}, "cvt.rzi.u32.f32 %0, %1");
    function("u8", "saturate_i8", "float a", {"return min(max(saturate_i32(a), -128), 127);"});
    function("u8", "saturate_u8", "float a", {"return min(saturate_u32(a), 255u);"});
    function("u16", "saturate_i16", "float a", {"return min(max(saturate_i32(a), -32768), 32767);"});
    function("u16", "saturate_u16", "float a", {"return min(saturate_u32(a), 65535u);"});
    // At 64 bits cvt gives 1 << 63 for NaN.
    instruction("long long", "truncate_i64", "float", {"a"}, "cvt.rzi.s64.f32 %0, %1");
    instruction("unsigned long long", "truncate_u64", "float", {"a"}, "cvt.rzi.u64.f32 %0, %1");
    function("long long", "saturate_i64", "float a", {"return a == a ? truncate_i64(a) : 0;"});
    function("unsigned long long", "saturate_u64", "float a", {"return a == a ? truncate_u64(a) : 0;"});
  }

  void addConversions() {
    function("bool", "is_ordered", "float a, float b", {"return a == a && b == b;"});
    function("bool", "is_less_or_greater", "float a, float b", {"return a < b || a > b;"});
    instruction("float", "from_f16", "f16", {"a"}, "cvt.f32.f16 %0, %1");
    function("float", "from_bf16", "bf16 a", {"return __uint_as_float(unsigned(a) << 16);"});
    function("float", "from_low_bf16", "unsigned pair", {"return __uint_as_float(pair << 16);"});
    function("float", "from_high_bf16", "unsigned pair", {"return __uint_as_float(pair & 0xffff0000);"});
    // The last bit remembers that something was dropped, so that a second rounding gives what one alone would.
    const std::string sticky = "return __uint_as_float(__float_as_uint(d) | (decltype(a)(d) != a));";
    function("float", "round_to_odd_i64", "long long a", {"const float d = __ll2float_rz(a);", sticky});
    function("float", "round_to_odd_u64", "unsigned long long a", {"const float d = __ull2float_rz(a);", sticky});
  }

  void addNarrowFloat(const std::string& type, bool hasArithmetic) {
    const std::string pair = type + "x2";
    instruction(type, "to_" + type, "float", {"a"}, "cvt.rn." + type + ".f32 %0, %1");
    instruction("unsigned", "to_" + pair, "float", {"low", "high"}, "cvt.rn." + pair + ".f32 %0, %2, %1");
    instruction(type, "fma_" + type, type, {"a", "b", "c"}, "fma.rn." + type + " %0, %1, %2, %3");
    instruction("unsigned", "fma_" + pair, "unsigned", {"a", "b", "c"}, "fma.rn." + pair + " %0, %1, %2, %3");
    instruction("unsigned", "neg_" + pair, "unsigned", {"a"}, "neg." + pair + " %0, %1");
    for (const std::string name : {"min", "max"}) {
      instruction("unsigned", name + "_" + pair, "unsigned", {"a", "b"}, name + "." + pair + " %0, %1, %2");
    }
    // Without the instructions: a * 1 + b, b * -1 + a, and a * b + -0, all in bf16.
    for (const auto& [name, asFma] :
         {std::pair{"add", "a, 0x3f803f80, b"}, {"sub", "b, 0xbf80bf80, a"}, {"mul", "a, b, 0x80008000"}}) {
      const std::string helper = concat(name, "_", pair);
      if (hasArithmetic) {
        instruction("unsigned", helper, "unsigned", {"a", "b"}, concat(name, ".rn.", pair, " %0, %1, %2"));
      } else {
        function("unsigned", helper, "unsigned a, unsigned b", {concat("return fma_", pair, "(", asFma, ");")});
      }
    }
  }

  void addProduct(const ir::ProductKind& kind, Element a, Element b) {
    const std::string sum = isFloat(kind.sums) ? "float" : "unsigned";
    const std::string four = isFloat(kind.sums) ? "float4" : "uint4";
    const auto bind = [&](const char* mode, const char* name) {
      return concat("\"", mode, constraintOf(sum), "\"(", name, ")");
    };
    const auto read = [&](const char* name) { return bind("", name); };
    const auto written = [&](const char* name) { return bind("=", name); };
    function(four, mmaHelperOf(a, b),
             concat("\n    unsigned a0, unsigned a1, unsigned a2, unsigned a3, unsigned b0, unsigned b1,\n    ", sum,
                    " c0, ", sum, " c1, ", sum, " c2, ", sum, " c3"),
             {four + " d;",
              concat("asm volatile(\"mma.sync.aligned.m16n8k", kind.depth(), ".row.col.", kind.typesInPtx(a, b), ".",
                     kind.sumsInPtx, " \""),
              R"(             "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%10, %11, %12, %13};")",
              "             : " + join(std::array{"d.x", "d.y", "d.z", "d.w"}, ", ", written),
              R"(             : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1),)",
              "               " + join(std::array{"c0", "c1", "c2", "c3"}, ", ", read) + ");", "return d;"});
  }

  void addProducts() {
    for (const ir::ProductKind& kind : ir::kProductKinds) {
      const std::set<Element> inputs(kind.inputs.begin(), kind.inputs.end());
      for (const Element a : inputs) {
        for (const Element b : inputs) addProduct(kind, a, b);
      }
    }
  }

  // What is converted to one is NaN, or within its range. An e5m2 is the high byte of an f16.
  void addByteFloat(const std::string& form, FloatLayout layout, bool hasInstructions) {
    const std::string type = "f8_" + form;
    if (hasInstructions) {
      instruction("u16", "to_" + form + "x2", "float", {"low", "high"},
                  "cvt.rn.satfinite." + form + "x2.f32 %0, %2, %1");
      instruction("unsigned", "from_" + type + "x2", "u16", {"pair"}, "cvt.rn.f16x2." + form + "x2 %0, %1");
      function(type, "to_" + type, "float a", {"return to_" + form + "x2(a, 0.0f);"});
      function("float", "from_" + type, type + " a", {"return from_f16(from_" + type + "x2(a));"});
      return;
    }
    const int dropped = 23 - layout.fractionBits;
    function(type, "to_" + type, "float a",
             {"const unsigned bits = __float_as_uint(fabsf(a)), sign = __float_as_uint(a) >> 31 << 7;",
              "if (a != a) return 0x7f;",
              concat("if (fabsf(a) < 0x1p", 1 - layout.bias(), "f) return sign | __float2int_rn(fabsf(a) * 0x1p",
                     layout.bias() - 1 + layout.fractionBits, "f);"),
              concat("return sign | (((bits + ", (1 << (dropped - 1)) - 1, " + (bits >> ", dropped, " & 1)) >> ",
                     dropped, ") - ", (127 - layout.bias()) << layout.fractionBits, ");")});
    // An e4m3 lies one bit lower and is 2^8 too small. Only a NaN's bits carry into the top of the exponent.
    const std::string spread = "const unsigned bytes = permute_bytes(pair, 0, 0x1404);";
    function(
        "unsigned", "from_" + type + "x2", "u16 pair",
        layout.exponentBits == 5
            ? std::vector<std::string>{spread, "return bytes;"}
            : std::vector<std::string>{
                  spread, "const unsigned low = bytes >> 1 & 0x3f803f80;",
                  "return mul_f16x2((bytes & 0x80008000) | low | ((low + 0x00800080) & 0x40004000), 0x5c005c00);"});
    function("float", "from_" + type, type + " a", {"return from_f16(from_" + type + "x2(a));"});
  }

  void addFastMath() {
    instruction("float", "fast_exp2", "float", {"a"}, "ex2.approx.ftz.f32 %0, %1");
    instruction("float", "fast_tanh", "float", {"a"}, "tanh.approx.f32 %0, %1");
  }

  void addScan() {
    definitions_.push_back({"warp_scan", R"(
template <class T>
__device__ __forceinline__ T warp_scan(T sum) {
  #pragma unroll
  for (unsigned step = 1; step < 32; step *= 2) {
    const T below = __shfl_up_sync(0xffffffff, sum, step);
    if (threadIdx.x % 32 >= step) sum += below;
  }
  return sum;
}
)"});
  }

  // The empty `asm` hides how a base was computed, so that it stays in its register.
  void addBases() {
    function("unsigned", "shared_base", "unsigned offset",
             {"unsigned base = unsigned(__cvta_generic_to_shared(arena)) + offset;", R"(asm("" : "+r"(base));)",
              "return base;"});
    function("const char*", "global_base", "const void* view, long long offset",
             {"const char* base = (const char*)view + offset;", R"(asm("" : "+l"(base));)", "return base;"});
    function("long long", "common_divisor", "long long a, long long b",
             {"while (b != 0) { const long long rest = a % b; a = b; b = rest; }", "return a;"});
    function("char*", "shared_at", "unsigned address", {"return (char*)__cvta_shared_to_generic(address);"});
  }

  void addCopies() {
    for (const int bytes : {4, 8, 16}) {
      const char* form = bytes == 16 ? "cg.shared.global.L2::128B" : "ca.shared.global";
      function("void", concat("copy_async_", bytes), "void* target, const void* source",
               {concat("asm volatile(\"cp.async.", form, " [%0], [%1], ", bytes, ";\""),
                R"(             :: "r"(unsigned(__cvta_generic_to_shared(target))), "l"(source) : "memory");)"});
      function("void", concat("copy_async_if_", bytes), "void* target, const void* source, bool wanted",
               {concat("asm volatile(\"cp.async.", form, " [%0], [%1], ", bytes, ", %2;\""),
                concat(R"(             :: "r"(unsigned(__cvta_generic_to_shared(target))), "l"(source), "r"(wanted ? )",
                       bytes, R"( : 0) : "memory");)")});
    }
  }

  // Each group of a warp's bulk copies has one barrier of a ring, whose phase ends when the group is closed and all of
  // its bytes have come. Only lane 0 changes the barriers. Groups are counted in steps of a barrier's 8 bytes.
  //
  // Lanes that wait `together` all watch the barrier, which spares the warp a divergence. They then meet, so that none
  // still watches a phase when lane 0 starts the next.
  //
  // The target is `.shared::cta`, of PTX 8.6: on sm_120 a copy to `.shared::cluster` becomes a call into the driver.
  void addBulkCopies() {
    static_assert(ir::kCopyBarrierBytes == 64);
    definitions_.push_back({"BulkCopies", R"(
template <bool together>
struct BulkCopies {
  unsigned barriers, closed, finished, bytes;
  bool leads;

  __device__ __forceinline__ explicit BulkCopies(unsigned offset)
      : barriers(shared_base(offset)), closed(0), finished(0), bytes(0), leads(threadIdx.x % 32 == 0) {
    if (leads) {
      for (int i = 0; i < 64; i += 8)
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" :: "r"(barriers + i) : "memory");
      asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    }
    if (together) __syncwarp();
  }
  __device__ __forceinline__ void start(void* target, const void* source, unsigned size) {
    asm volatile("cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                 :: "r"(unsigned(__cvta_generic_to_shared(target))), "l"(source), "r"(size), "r"(barriers + closed % 64)
                 : "memory");
    bytes += size;
  }
  __device__ __forceinline__ void finish_oldest() {
    if (together || leads)
      asm volatile("{ .reg .pred done; again:\n"
                   "mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra again; }"
                   :: "r"(barriers + finished % 64), "r"(finished / 64 % 2) : "memory");
    if (together) __syncwarp();
    finished += 8;
  }
  __device__ __forceinline__ void commit() {
    asm volatile("{ .reg .pred leads; setp.ne.u32 leads, %2, 0;\n"
                 "@leads mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1; }"
                 :: "r"(barriers + closed % 64), "r"(bytes), "r"(unsigned(leads)) : "memory");
    bytes = 0;
    closed += 8;
    if (closed - finished == 64) finish_oldest();
  }
  __device__ __forceinline__ void wait(unsigned pending) {
    #pragma unroll 1
    while (closed - finished > 8 * pending) finish_oldest();
  }
};
)"});
    function("void", "prefetch_line", "const void* source",
             {R"(asm volatile("prefetch.global.L2 [%0];" :: "l"(source));)"});
    function("void", "prefetch_bulk", "const void* source, unsigned size",
             {R"(asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" :: "l"(source), "r"(size));)"});
  }

  // A step of 16 columns starts 32 bytes on. The high word says: 128-byte swizzle, 1024 bytes between groups of 8 rows.
  void addTiles() {
    function("unsigned long long", "describe_tile", "const void* tile, int step",
             {"return 0x4000004000000000ULL | (unsigned(__cvta_generic_to_shared(tile)) % 0x40000 / 16 + 2 * step);"});
  }

  std::vector<Definition> definitions_;
};

const std::vector<Definition>& definitionsFor(int arch) {
  static const Prelude kBeforeHopper(80);
  static const Prelude kFromHopper(90);
  return (arch >= 90 ? kFromHopper : kBeforeHopper).definitions();
}

}  // namespace

std::string mmaHelperOf(Element a, Element b) {
  return concat("mma_", nameOf(a), a == b ? "" : concat("_", nameOf(b)));
}

bool isPreludeName(std::string_view name) {
  return llvm::any_of(definitionsFor(80), [&](const Definition& definition) { return definition.name == name; });
}

std::string preludeFor(std::string_view kernel, int arch) {
  llvm::StringSet<> used = identifiersIn(kernel);
  std::string text;
  for (const Definition& definition : llvm::reverse(definitionsFor(arch))) {
    if (!used.contains(definition.name)) continue;
    text.insert(0, definition.text);
    for (const auto& identifier : identifiersIn(definition.text)) used.insert(identifier.getKey());
  }
  return text;
}

}  // namespace tenon::cuda

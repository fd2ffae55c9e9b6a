// What each operation of the language computes on the tested device, against the host's arithmetic. A GPU must also
// give the simulator's bits.
#include <bit>
#include <cmath>

#include "tests/kernels/support.h"
#include "tests/random.h"

namespace tenon {
namespace {

const std::vector<std::string> kIntegers{"i8", "u8", "i16", "u16", "i32", "u32"};
const std::vector<std::string> kFloats{"f32", "f16", "bf16"};
const std::vector<std::string> kElements{"f32", "f16", "bf16", "i8", "u8", "i16", "u16", "i32", "u32"};

NamedTensors runExactly(const std::string& source, const Call& call) {
  Outcome outcome = Rig(fromText(source)).run(call);
  REQUIRE_THAT(outcome.problem(), isEmpty());
  if (testedGpu() != nullptr) {
    for (const auto& [name, simulated] : Rig(fromText(source), nullptr).run(call).outputs) {
      INFO("the GPU's " << name << " against the simulator's");
      CHECK_THAT(firstDifference(outcome.outputs.at(name), simulated), isEmpty());
    }
  }
  return std::move(outcome.outputs);
}

HostTensor rowOf(const Format& format, const std::vector<double>& values) {
  return encodeTensor(format, {std::ssize(values)}, values);
}

double wrap(Element element, int64_t value) { return decodeElement(element, static_cast<uint32_t>(value)); }

// 48 values of a type: its edges, those of the types that it converts to, ties of their rounding, and random bits.
std::vector<double> samplesOf(Element element) {
  std::vector<double> values;
  if (isFloat(element)) {
    values = {0.0,   -0.0, 1,       -1,      0.75,      -2.5,     127.9,    -128.9,       255.5,     257,
              259,   2049, 2051,    65504,   65520,     -32769,   0x1p31,   -0x1.0002p31, 0x1p32,    0x1p63,
              -1e19, 3e38, 0x1p-24, 0x1p-25, 0x1.8p-24, 0x1p-133, 0x1p-149, INFINITY,     -INFINITY, NAN};
  } else {
    for (const int64_t each : {0,  1,   -1,  2,   -7,  7,    8,     15,    16,    31,        32,        33,
                               63, 127, 128, 255, 257, 2049, 32767, 32768, 65520, 0x1000001, INT32_MAX, INT32_MIN})
      values.push_back(wrap(element, each));
    // Just beside a tie of bf16, and on it once they are rounded to f32.
    for (const int64_t each : {0x1010001, -0x1010001, 0x405fffff}) values.push_back(wrap(element, each));
  }
  for (Random random(1); values.size() < 48;) values.push_back(wrap(element, random.between(0, UINT32_MAX)));
  return decodeTensor(rowOf(formatOf(element), values));
}

template <class Number>
struct Operation {
  std::string text;  // of `a` and `b`
  Number (*meaning)(Number, Number);
};

template <class Number>
std::vector<Operation<Number>> comparisons() {
  using N = Number;
  return {{"cast<E>(a == b)", [](N a, N b) -> N { return a == b; }},
          {"cast<E>(a != b)", [](N a, N b) -> N { return a != b; }},
          {"cast<E>(a < b)", [](N a, N b) -> N { return a < b; }},
          {"cast<E>(a <= b)", [](N a, N b) -> N { return a <= b; }},
          {"cast<E>(a > b)", [](N a, N b) -> N { return a > b; }},
          {"cast<E>(!(a >= b))", [](N a, N b) -> N { return !(a >= b); }},
          {"a < b ? b : a", [](N a, N b) { return a < b ? b : a; }}};
}

// Applies each operation to every pair of samples, on scalars and on vectors; and each comparison, on scalars.
template <class Number>
void checkOperations(const std::string& type, std::vector<Operation<Number>> operations) {
  const Format& format = *findFormat(type);
  const std::vector<double> samples = samplesOf(*format.element);
  std::vector<double> left;
  std::vector<double> right;
  for (const double a : samples) {
    left.insert(left.end(), samples.size(), a);
    right.insert(right.end(), samples.begin(), samples.end());
  }
  const size_t onVectors = operations.size();
  for (const Operation<Number>& each : comparisons<Number>()) operations.push_back(each);
  std::string scalars;
  std::string vectors;
  for (size_t i = 0; i < operations.size(); ++i) {
    scalars += concat("scalars[", i, ", i] = ", operations[i].text, ";\n");
    if (i < onVectors) vectors += concat("store(vectors[", i, "], i, ", operations[i].text, ");\n");
  }
  const NamedTensors results = runExactly(concat("kernel apply<E in {", type, R"(}>(left: view<E>[N], right: view<E>[N],
                                                           out scalars: view<E>[S, N], out vectors: view<E>[V, N])
                           launch grid(1) block(64) {
                           for i in thread .. N step 64 { let a = left[i]; let b = right[i]; )",
                                                 scalars, R"( }
                           for i in 4 * thread .. N step 256 { let a = load<4>(left, i); let b = load<4>(right, i); )",
                                                 vectors, "} }"),
                                          {{{"N", left.size()}, {"S", operations.size()}, {"V", onVectors}},
                                           {},
                                           {{"left", rowOf(format, left)}, {"right", rowOf(format, right)}}});
  for (const auto& [form, result] : results) {
    const std::vector<double> all = decodeTensor(result);
    for (int64_t i = 0; i < result.shape[0]; ++i) {
      std::vector<double> expected;
      for (size_t j = 0; j < left.size(); ++j) {
        const Number exact = operations[i].meaning(static_cast<Number>(left[j]), static_cast<Number>(right[j]));
        expected.push_back(std::is_integral_v<Number> ? wrap(*format.element, exact) : exact);
      }
      const auto row = all.begin() + i * result.shape[1];
      CAPTURE(type, form, operations[i].text);
      CHECK_THAT(firstDifference(rowOf(format, {row, row + result.shape[1]}), rowOf(format, expected)), isEmpty());
    }
  }
}

int64_t floorQuotient(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

TEST_CASE("element integers wrap, divide downwards, and shift every bit out") {
  using N = int64_t;
  checkOperations<N>(
      GENERATE(from_range(kIntegers)),
      {{"a + b", [](N a, N b) { return a + b; }},
       {"a - b", [](N a, N b) { return a - b; }},
       {"a * b", [](N a, N b) -> N { return static_cast<uint64_t>(a) * b; }},
       {"a & b", [](N a, N b) { return a & b; }},
       {"a | b", [](N a, N b) { return a | b; }},
       {"a ^ b", [](N a, N b) { return a ^ b; }},
       {"min(a, b)", [](N a, N b) { return std::min(a, b); }},
       {"max(a, b)", [](N a, N b) { return std::max(a, b); }},
       {"-a", [](N a, N) { return -a; }},
       {"~a", [](N a, N) { return ~a; }},
       {"abs(a)", [](N a, N) { return std::abs(a); }},
       {"a / max(b, cast<E>(1))", [](N a, N b) { return floorQuotient(a, std::max<N>(b, 1)); }},
       {"ceil_div(a, max(b, cast<E>(1)))", [](N a, N b) { return -floorQuotient(-a, std::max<N>(b, 1)); }},
       {"a % max(b, cast<E>(1))", [](N a, N b) { return b < 1 ? 0 : a - b * floorQuotient(a, b); }},
       {"a << (b & cast<E>(63))", [](N a, N b) { return a << (b & 63); }},
       {"a >> (b & cast<E>(63))", [](N a, N b) { return a >> (b & 63); }},
       {"a << 3", [](N a, N) { return a << 3; }},
       {"a >> 3", [](N a, N) { return a >> 3; }},
       {"a >> 40", [](N a, N) { return a >> 40; }}});
}

// Rounded to odd, so that rounding it once more gives what one rounding would.
double fusedMultiplyAdd(double a, double b, double c) {
  const double exact = a * b;
  const double sum = exact + c;
  const double error = std::abs(exact) > std::abs(c) ? c - (sum - exact) : exact - (sum - c);
  const bool isFinal = !std::isfinite(sum) || error == 0 || (std::bit_cast<uint64_t>(sum) & 1) != 0;
  return isFinal ? sum : std::nextafter(sum, error * INFINITY);
}

// NaN loses to a number, and -0 is below 0.
double least(double a, double b) { return a == b && std::signbit(b) ? b : a == b ? a : std::fmin(a, b); }

TEST_CASE("floats of each width round once, to nearest even") {
  using N = double;
  checkOperations<N>(GENERATE(from_range(kFloats)),
                     {{"a + b", [](N a, N b) { return a + b; }},
                      {"a - b", [](N a, N b) { return a - b; }},
                      {"a * b", [](N a, N b) { return a * b; }},
                      {"a / b", [](N a, N b) { return a / b; }},
                      {"fma(a, b, a)", [](N a, N b) { return fusedMultiplyAdd(a, b, a); }},
                      {"min(a, b)", least},
                      {"max(a, b)", [](N a, N b) { return -least(-a, -b); }},
                      {"-a", [](N a, N) { return -a; }},
                      {"abs(a)", [](N a, N) { return std::abs(a); }},
                      {"sqrt(a)", [](N a, N) { return std::sqrt(a); }},
                      {"a * cast<E>(0.5)", [](N a, N) { return a / 2; }}});
}

TEST_CASE("casts wrap between integers, saturate from floats, and reach narrow floats through f32") {
  const std::string from = GENERATE(from_range(kElements));
  const Format& format = *findFormat(from);
  const std::vector<double> samples = samplesOf(*format.element);
  std::string source = concat("kernel convert(x: view<", from, ">[N]");
  for (const std::string& to : kElements) source += concat(", out to_", to, ": view<", to, ">[3, N]");
  source += ") specialize N launch grid(1) block(N) { let i = thread; let v = load<4>(x, i - i % 4);\n";
  for (const std::string& to : kElements) {
    source += concat("to_", to, "[0, i] = cast<", to, ">(x[i]);\n", "if i % 4 == 0 { store(to_", to, "[1], i, cast<",
                     to, ">(v)); }\n", "to_", to, "[2, i] = cast<", to, ">(cast<int>(x[i]));\n");
  }
  const NamedTensors results = runExactly(source + "}", {{{"N", samples.size()}}, {}, {{"x", rowOf(format, samples)}}});
  for (const std::string& to : kElements) {
    const Element target = *findElement(to);
    const auto fromInteger = [&](int64_t x) { return isFloat(target) ? static_cast<float>(x) : wrap(target, x); };
    std::vector<double> expected(3 * samples.size());
    for (size_t i = 0; i < samples.size(); ++i) {
      const double x = samples[i];
      int64_t whole = x < 0 ? INT64_MIN : INT64_MAX;
      if (!(std::abs(x) >= 0x1p63)) whole = std::isnan(x) ? 0 : static_cast<int64_t>(x);
      expected[i] = expected[samples.size() + i] = isFloat(*format.element) ? x : fromInteger(whole);
      expected[2 * samples.size() + i] = fromInteger(whole);
    }
    CAPTURE(from, to);
    CHECK_THAT(firstDifference(results.at("to_" + to), rowOf(formatOf(target), expected)), isEmpty());
  }
}

TEST_CASE("a cast of a constant gives what the cast of that value from memory does") {
  const std::string from = GENERATE(from_range(kElements));
  const Format& format = *findFormat(from);
  const std::vector<double> samples = samplesOf(*format.element);
  const auto constantOf = [&](double value) {
    const int bytes = sizeOf(*format.element);
    return concat("bitcast<", from, ">(cast<u", 8 * bytes, ">(", encodeElement(*format.element, value), "))");
  };
  std::string source = concat("kernel convert(x: view<", from, ">[N]");
  for (const std::string& to : kElements)
    source += concat(", out folded_", to, ": view<", to, ">[2, N], out loaded_", to, ": view<", to, ">[2, N]");
  source += concat(") where N == ", samples.size(), " launch grid(1) block(1) {\n let constants = [",
                   join(samples, ", ", constantOf), "];\n");
  for (const std::string& to : kElements) {
    source +=
        concat("unroll i in 0 .. ", samples.size(), " { folded_", to, "[0, i] = cast<", to, ">(constants[i]); folded_",
               to, "[1, i] = cast<", to, ">(cast<int>(constants[i])); }\n", "for i in 0 .. N { loaded_", to,
               "[0, i] = cast<", to, ">(x[i]); loaded_", to, "[1, i] = cast<", to, ">(cast<int>(x[i])); }\n");
  }
  const NamedTensors results = runExactly(source + "}", {{{"N", samples.size()}}, {}, {{"x", rowOf(format, samples)}}});
  for (const std::string& to : kElements) {
    CAPTURE(from, to);
    CHECK_THAT(firstDifference(results.at("folded_" + to), results.at("loaded_" + to)), isEmpty());
  }
}

TEST_CASE("an int reaches bf16 through f32, as a literal, a specialized dimension and an argument") {
  const std::string source = R"(
    kernel convert(x: view<u8>[0, K], n: int, out y: view<bf16>[4]) specialize K launch grid(1) block(1) {
      y[0] = cast<bf16>(16842753);
      y[1] = cast<bf16>(K);
      y[2] = cast<bf16>(n);
      y[3] = cast<bf16>(n << 32);
    })";
  const NamedTensors results = runExactly(source, {{{"K", 16842753}, {"n", 16842753}}});
  CHECK(decodeTensor(results.at("y")) == std::vector{0x1p24, 0x1p24, 0x1p24, 0x1p56});
}

TEST_CASE("expressions have the values that the language gives them") {
  const std::vector<std::pair<std::string, int>> table{
      {"(zero - 7) / 2", -4},
      {"(zero - 7) % 2", 1},
      {"-7 / 2 * 10 + -7 % 2", -39},
      {"ceil_div(zero - 7, 2)", -3},
      {"(zero + 1 << 62) >> 60", 4},
      {"(zero + 2147483647 + 1) / 65536", 32768},
      {"1 + 2 * 3 << 1 & 12 | 1", 13},
      {"cast<int>(cast<i8>(zero + 200))", -56},
      {"cast<int>(cast<u32>(zero - 1)) >> 16", 65535},
      {"cast<int>(cast<u8>(cast<f32>(zero) + 300.0))", 255},
      {"cast<int>(cast<i16>(-1e9))", -32768},
      {"cast<int>(cast<f32>(zero) / 0.0)", 0},
      {"cast<int>(-2.9)", -2},
      {"cast<int>(cast<f16>(2049.0)) + cast<int>(cast<bf16>(259.0))", 2048 + 260},
      {"cast<int>(bitcast<u16>(cast<f16>(1.0)))", 0x3c00},
      {"cast<int>(bitcast<vec<u8, 4>>(0x04030201u + cast<u32>(zero))[2])", 3},
      {"cast<int>(sum(vec<f32, 4>(vec<f32, 2>(1.0, 2.0), 3.0, cast<f32>(zero))))", 6},
      {"zero > 0 && 1 / zero > 0 ? 1 : 2", 2},
      {"zero == 0 || 1 / zero > 0 ? 1 : 2", 1},
      {"cast<int>(pow2(zero)) + 2 * cast<int>(pow2(zero + 64)) + 4 * cast<int>(range(zero, 0, 0))", 6},
      {"0x10 + 0b11 + 010 + sizeof(vec<f16, 4>)", 35}};
  std::string source = "kernel values(zero: int, out y: view<i32>[N]) launch grid(1) block(1) {\n";
  for (size_t i = 0; i < table.size(); ++i) source += concat("y[", i, "] = cast<i32>(", table[i].first, ");\n");
  const std::vector<double> y = decodeTensor(runExactly(source + "}", {{{"zero", 0}, {"N", table.size()}}}).at("y"));
  for (size_t i = 0; i < table.size(); ++i) {
    CAPTURE(table[i].first);
    CHECK(y[i] == table[i].second);
  }
}

TEST_CASE("shuffles, byte permutes and bit selects move the bits that they name") {
  Random random(2);
  std::vector<double> words(3 * 64);
  for (double& word : words) word = static_cast<double>(random.between(0, UINT32_MAX));
  const NamedTensors results = runExactly(R"(
    kernel bits(x: view<u32>[3, 64], out y: view<u32>[8, 64]) launch grid(1) block(64) {
      let a = x[0, thread];
      let b = x[1, thread];
      y[0, thread] = permute_bytes(a, b, x[2, thread]);
      y[1, thread] = select_bits(x[2, thread], a, b);
      y[2, thread] = shuffle_xor(a, 5);
      y[3, thread] = bitcast<u32>(shuffle_xor(bitcast<vec<i8, 4>>(a), 1 + warp));
      y[4, thread] = cast<u32>(shuffle_xor(cast<int>(a) << 20, 31) >> 20);
      y[5, thread] = cast<u32>(shuffle_xor(a < b, 16));
      y[6, thread] = bitcast<u32>(shuffle_xor(bitcast<vec<f16, 4>>(vec<u32, 2>(a, b)), 2)[3] == cast<f16>(0.0) ? 0u : a);
      y[7, thread] = cast<u32>(shuffle_xor(cast<i16>(a), 0));
    })",
                                          {{}, {}, {{"x", encodeTensor(formatOf(Element::U32), {3, 64}, words)}}});
  const auto x = [&](int row, int thread) { return static_cast<uint32_t>(words[64 * row + thread]); };
  std::vector<double> expected(8 * 64);
  for (int t = 0; t < 64; ++t) {
    uint32_t permuted = 0;
    for (int i = 0; i < 4; ++i) {
      const uint32_t nibble = x(2, t) >> 4 * i;
      const uint32_t byte = x((nibble & 4) != 0 ? 1 : 0, t) >> 8 * (nibble & 3) & 255;
      permuted |= ((nibble & 8) != 0 ? byte / 128 * 255 : byte) << 8 * i;
    }
    const std::array<uint32_t, 8> column{permuted,
                                         (x(0, t) & x(2, t)) | (x(1, t) & ~x(2, t)),
                                         x(0, t ^ 5),
                                         x(0, t ^ (1 + t / 32)),
                                         x(0, t ^ 31),
                                         x(0, t ^ 16) < x(1, t ^ 16),
                                         (x(1, t ^ 2) & 0x7fff0000) == 0 ? 0 : x(0, t),
                                         static_cast<uint32_t>(static_cast<int16_t>(x(0, t)))};
    for (int row = 0; row < 8; ++row) expected[64 * row + t] = column[row];
  }
  CHECK_THAT(firstDifference(results.at("y"), rowOf(formatOf(Element::U32), expected)), isEmpty());
}

TEST_CASE("asynchronous copies of each size arrive by their wait") {
  const HostTensor x = randomTensor(formatOf(Element::F32), {3, 256}, 1);
  const NamedTensors results = runExactly(R"(
    kernel reverse(x: view<f32>[3, 256], out y: view<f32>[3, 256]) where aligned(x, 16) launch grid(1) block(64) {
      shared tile: f32[3, 256];
      unroll row in 0 .. 3 {
        let COUNT = 1 << row;
        for i in COUNT * thread .. 256 step COUNT * 64 { copy_async<COUNT>(tile[row], i, x[row], i); }
        commit_copies();
      }
      unroll row in 0 .. 3 {
        wait_copies(2 - row);
        barrier();
        for i in thread .. 256 step 64 { y[row, i] = tile[row, 255 - i]; }
      }
    })",
                                          {{}, {}, {{"x", x}}});
  std::vector<double> expected = decodeTensor(x);
  for (auto row = expected.begin(); row != expected.end(); row += 256) std::reverse(row, row + 256);
  CHECK(decodeTensor(results.at("y")) == expected);
}

TEST_CASE("mma multiplies in the documented layout, within f32's rounding") {
  const std::string type = GENERATE("f16", "bf16");
  const Outcome outcome = Rig(fromText(R"(
    kernel tile<E in {f16, bf16}>(a: view<E>[16, 16], b: view<E>[16, 8], inout c: view<f32>[16, 8])
      launch grid(1) block(32)
    {
      let g = lane / 4;
      let p = 2 * (lane % 4);
      var left: vec<E, 8>;
      var right: vec<E, 4>;
      var sums: vec<f32, 4>;
      unroll i in 0 .. 8 { left[i] = a[g + 8 * (i / 2 % 2), p + i % 2 + 8 * (i / 4)]; }
      unroll i in 0 .. 4 {
        right[i] = b[p + i % 2 + 8 * (i / 2), g];
        sums[i] = c[g + 8 * (i / 2), p + i % 2];
      }
      sums = mma(left, right, sums);
      unroll i in 0 .. 4 { c[g + 8 * (i / 2), p + i % 2] = sums[i]; }
    })"))
                              .run({{}, {{"E", type}}});
  REQUIRE_THAT(outcome.problem(), isEmpty());
  const std::vector<double> a = decodeTensor(outcome.inputs.at("a"));
  const std::vector<double> b = decodeTensor(outcome.inputs.at("b"));
  const std::vector<double> c = decodeTensor(outcome.inputs.at("c"));
  const std::vector<double> result = decodeTensor(outcome.outputs.at("c"));
  for (int i = 0; i < 16 * 8; ++i) {
    double sum = c[i];
    double size = std::abs(sum);
    for (int k = 0; k < 16; ++k) {
      sum += a[i / 8 * 16 + k] * b[8 * k + i % 8];
      size += std::abs(a[i / 8 * 16 + k] * b[8 * k + i % 8]);
    }
    CHECK(std::abs(result[i] - sum) <= 17 * 0x1p-23 * size);
  }
}

TEST_CASE("exp is within two units of the last place") {
  const auto [type, unit] =
      GENERATE(table<std::string, double>({{"f32", 0x1p-23}, {"f16", 0x1p-10}, {"bf16", 0x1p-7}}));
  const Outcome outcome = Rig(fromText(R"(
    kernel exponentials<E in {f32, f16, bf16}>(x: view<E>[256], out y: view<E>[256]) launch grid(1) block(256) {
      y[thread] = exp(x[thread]);
    })"))
                              .run({{}, {{"E", type}}});
  const std::vector<double> x = decodeTensor(outcome.inputs.at("x"));
  const std::vector<double> y = decodeTensor(outcome.outputs.at("y"));
  for (size_t i = 0; i < x.size(); ++i) CHECK(std::abs(y[i] / std::exp(x[i]) - 1) <= 2 * unit);
}

TEST_CASE("each of many early returns keeps what came before it, and skips the rest") {
  constexpr int kReturns = 100;
  std::string steps;
  for (int i = 0; i < kReturns; ++i) {
    // Every seventh variable is read again after later returns.
    steps += concat("let a", i, " = total + 1; total = a", i, "; if n == ", i, " { return total; }\n");
    if (i % 7 == 5) steps += concat("total += a", i - 5, " % 3;\n");
  }
  const std::string source =
      concat("motif count(n: int) -> int where n >= 0 { var total = 0;\n", steps, R"( return -total; }
    kernel k(out y: view<i32>[128]) launch grid(1) block(128) { y[thread] = cast<i32>(count(thread)); })");
  std::vector<double> expected;
  std::vector<int> seen;
  int total = 0;
  for (int i = 0; i < kReturns; ++i) {
    expected.push_back(seen.emplace_back(++total));
    if (i % 7 == 5) total += seen[i - 5] % 3;
  }
  expected.resize(128, -total);
  CHECK(decodeTensor(runExactly(source, {}).at("y")) == expected);
}

TEST_CASE("a return inside loops ends its motif or its thread, and nothing else") {
  const NamedTensors results = runExactly(R"(
    motif least_factor(n: int) -> int {
      for a in 2 .. n {
        for b in 2 .. n {
          if a * b == n { return a; }
        }
      }
      return n;
    }
    kernel factors(out y: view<i32>[2, 40]) launch grid(1) block(40) {
      y[0, thread] = cast<i32>(least_factor(thread));
      for round in 0 .. 1 << 40 {
        y[1, thread] = cast<i32>(round);
        if round == thread { return; }
      }
      y[1, thread] = cast<i32>(-1);
    })",
                                          {});
  const std::vector<double> y = decodeTensor(results.at("y"));
  for (int n = 0; n < 40; ++n) {
    int factor = std::min(n, 2);
    while (factor < n && n % factor != 0) ++factor;
    CHECK(y[n] == factor);
    CHECK(y[40 + n] == n);
  }
}

}  // namespace
}  // namespace tenon

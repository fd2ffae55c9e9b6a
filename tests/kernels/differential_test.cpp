// Random programs over `int`, under random contracts, against their direct evaluation. Whatever the compiler folds or
// narrows, each value must stay, and so must each fault.
#include <set>

#include "tests/kernels/support.h"
#include "tests/random.h"

namespace tenon {
namespace {

using Exact = __int128;

constexpr int kBlocks = 2;
constexpr int kThreads = 3;
constexpr int kVariables = 3;

struct Undefined : std::exception {
  explicit Undefined(Rule rule) : rule(rule) {}
  Rule rule;
};

// One thread on the host.
struct State {
  Values values;
  bool hasReturned = false;
};

// An expression or a statement, with its meaning. A statement's value is unused.
struct Code {
  std::string text;
  std::function<int64_t(State&)> run;
};

Exact compute(const std::string& op, Exact a, Exact b) {
  if (op == "/" || op == "%" || op == "ceil_div") {
    if (b <= 0) throw Undefined(Rule::BadDivisor);
    const Exact remainder = (a % b + b) % b;
    return op == "%" ? remainder : (a - remainder) / b + (op == "ceil_div" && remainder != 0 ? 1 : 0);
  }
  if (op == "<<" || op == ">>") {
    if (a < 0 || b < 0 || b > 63) throw Undefined(Rule::Overflow);
    return op == "<<" ? a << b : a >> b;
  }
  if (op == "&" || op == "|" || op == "^") {
    if (a < 0 || b < 0) throw Undefined(Rule::Overflow);
    return (op == "^" ? 0 : a & b) | (op == "&" ? 0 : a ^ b);
  }
  if (op == "+") return a + b;
  if (op == "-") return a - b;
  if (op == "*") return a * b;
  if (op == "min") return std::min(a, b);
  if (op == "max") return std::max(a, b);
  if (op == "!=") return a != b;
  return (a < b && op.starts_with('<')) || (a > b && op.starts_with('>')) || (a == b && op.ends_with('='));
}

Code literal(int64_t value) {
  return {concat(value < 0 ? "(" : "", value, value < 0 ? ")" : ""), [=](State&) { return value; }};
}

Code variable(const std::string& name) {
  return {name, [=](State& state) { return state.values.at(name); }};
}

Code binary(const std::string& op, const Code& a, const Code& b) {
  return {op.size() > 2 ? concat(op, "(", a.text, ", ", b.text, ")") : concat("(", a.text, " ", op, " ", b.text, ")"),
          [=](State& state) {
            const int64_t left = a.run(state);
            const Exact result = compute(op, left, b.run(state));
            if (result < INT64_MIN || result > INT64_MAX) throw Undefined(Rule::Overflow);
            return static_cast<int64_t>(result);
          }};
}

Code choose(std::string text, const Code& condition, const Code& a, const Code& b) {
  return {std::move(text), [=](State& state) { return (condition.run(state) != 0 ? a : b).run(state); }};
}

class Generator {
 public:
  explicit Generator(Random& random) : random_(random) {}

  Code block(int depth) {
    std::vector<Code> list;
    for (int64_t count = random_.between(1, depth + 2); count > 0; --count) list.push_back(statement(depth));
    return {"{\n" + join(list, "\n", &Code::text) + "\n}", [=](State& state) {
              for (const Code& each : list) {
                if (!state.hasReturned) each.run(state);
              }
              return 0;
            }};
  }

 private:
  Code integer(int depth) {
    if (depth == 0) return random_.oneIn(4) ? literal(random_.integer()) : variable(random_.pick(names_));
    Code a = integer(depth - 1);
    Code b = random_.oneIn(3) ? literal(random_.pick({1, 2, 3, 4, 8, 32, 64})) : integer(random_.between(0, depth - 1));
    const std::string op = random_.pick({"+", "+", "+", "-", "-", "*", "*", "/", "%", "ceil_div", "min", "max", "&",
                                         "|", "^", "<<", ">>", "?", "cast"});
    if (op == "?") {
      const Code test = condition(depth - 1);
      return choose(concat("(", test.text, " ? ", a.text, " : ", b.text, ")"), test, a, b);
    }
    if (op == "cast") {
      const Element type = random_.pick({Element::I8, Element::U16, Element::I32, Element::U32});
      return {concat("cast<int>(cast<", nameOf(type), ">(", a.text, "))"), [=](State& state) {
                return static_cast<int64_t>(decodeElement(type, static_cast<uint32_t>(a.run(state))));
              }};
    }
    // Most operands are brought into the operation's domain, or few programs would reach their end.
    if (!random_.oneIn(12)) {
      if (op == "/" || op == "%" || op == "ceil_div") b = binary("max", b, literal(1));
      if (op == "&" || op == "|" || op == "^") b = binary("max", b, literal(0));
      if (op == "<<" || op == ">>") b = binary("%", b, literal(random_.pick({4, 33, 64})));
      if (op == "&" || op == "|" || op == "^" || op == "<<" || op == ">>") a = binary("max", a, literal(0));
    }
    return binary(op, a, b);
  }

  Code condition(int depth) {
    if (depth > 0 && random_.oneIn(2)) {
      const Code a = condition(depth - 1);
      const Code b = condition(depth - 1);
      if (random_.oneIn(2)) return choose(concat("(", a.text, " && ", b.text, ")"), a, b, literal(0));
      return choose(concat("(!", a.text, " || ", b.text, ")"), a, b, literal(1));
    }
    const Code a = integer(random_.between(0, 1));
    const Code b = integer(random_.between(0, 1));
    return binary(random_.pick({"<", "<=", ">", ">=", "==", "!="}), a, b);
  }

  Code loop(int depth) {
    const std::string name = concat("k", names_.size());
    const Code first = integer(1);
    const int64_t scale = random_.pick<int64_t>({1, 1, 1, 4, 1 << 29});
    const Code end = binary("min", integer(1), binary("+", first, literal(6 * scale)));
    const Code step =
        random_.oneIn(2) ? literal(scale) : binary("*", binary("+", variable("thread"), literal(1)), literal(scale));
    names_.push_back(name);
    const Code body = block(depth - 1);
    names_.pop_back();
    return {concat("for ", name, " in ", first.text, " .. ", end.text, " step ", step.text, " ", body.text),
            [=](State& state) {
              Exact i = first.run(state);
              const int64_t bound = end.run(state);
              for (const int64_t by = step.run(state); i < bound && !state.hasReturned; i += by) {
                state.values[name] = static_cast<int64_t>(i);
                body.run(state);
              }
              return 0;
            }};
  }

  Code statement(int depth) {
    if (depth > 0 && random_.oneIn(3)) return loop(depth);
    if (depth > 0 && random_.oneIn(2)) {
      const Code test = condition(1);
      const Code yes = block(depth - 1);
      const Code no = block(depth - 1);
      return choose(concat("if ", test.text, " ", yes.text, " else ", no.text), test, yes, no);
    }
    if (random_.oneIn(10)) {
      const Code test = condition(1);
      return {concat("if ", test.text, " { return [v0, v1, v2]; }"),
              [=](State& state) { return state.hasReturned = test.run(state) != 0; }};
    }
    const std::string name = concat("v", random_.between(0, kVariables - 1));
    const Code value = integer(random_.between(1, 2));
    return {concat(name, " = ", value.text, ";"), [=](State& state) { return state.values[name] = value.run(state); }};
  }

  Random& random_;
  std::vector<std::string> names_{"a", "b", "thread", "block.x", "v0", "v1", "v2"};
};

// The multiples of `divisor` from `lo` to `hi` times it.
struct Domain {
  explicit Domain(Random& random)
      : divisor(random.pick({1, 1, 4, 6})), lo(random.integer() / divisor), hi(random.integer() / divisor) {
    if (lo > hi) std::swap(lo, hi);
  }
  std::string contract(const char* name) const {
    return concat("range(", name, ", ", lo * divisor, ", ", hi * divisor, "), multiple_of(", name, ", ", divisor, ")");
  }
  int64_t draw(Random& random) const {
    return divisor * random.pick({lo, hi, random.between(lo, hi), std::clamp(random.integer(), lo, hi)});
  }

  int64_t divisor;
  int64_t lo;
  int64_t hi;
};

TEST_CASE("random int programs have the values and the faults of their direct evaluation") {
  const int programs = testedGpu() != nullptr ? 40 : 600;
  int completed = 0;
  for (int seed = 0; seed < programs; ++seed) {
    Random random(seed + programs * Catch::rngSeed());  // `--rng-seed N` gives other programs
    const Domain a(random);
    const Domain b(random);
    const Code body = Generator(random).block(2);
    const std::string source =
        concat("motif program(a: int, b: int) -> int[3] {\nvar v0 = a; var v1 = b; var v2 = 1;\nif true ", body.text,
               "\nreturn [v0, v1, v2];\n}\n", "kernel test(a: int, b: int, out y: view<u32>[B, T, 3, 2]) where ",
               a.contract("a"), ", ", b.contract("b"), ", B <= 2, T <= 3", R"(
                 specialize T launch grid(B) block(T) {
                 let v = program(a, b);
                 unroll i in 0 .. 3 {
                   y[block.x, thread, i, 0] = cast<u32>(v[i]);
                   y[block.x, thread, i, 1] = cast<u32>(v[i] / (1 << 32));
                 }
               })");
    CAPTURE(seed, source);
    Rig rig(fromText(source));
    for (int round = 0; round < 8; ++round) {
      const Values given{{"a", a.draw(random)}, {"b", b.draw(random)}, {"B", kBlocks}, {"T", kThreads}};
      std::vector<double> expected;
      std::set<Rule> faults;
      for (int id = 0; id < kBlocks * kThreads; ++id) {
        State state{given};
        state.values.insert({{"block.x", id / kThreads},
                             {"thread", id % kThreads},
                             {"v0", given.at("a")},
                             {"v1", given.at("b")},
                             {"v2", 1}});
        try {
          body.run(state);
        } catch (const Undefined& undefined) {
          faults.insert(undefined.rule);
        }
        for (const char* name : {"v0", "v1", "v2"}) {
          for (const int shift : {0, 32}) expected.push_back(static_cast<uint32_t>(state.values[name] >> shift));
        }
      }
      if (!faults.empty() && testedGpu() != nullptr) continue;
      const Outcome outcome = rig.run({given});
      CAPTURE(given.at("a"), given.at("b"), outcome.problem());
      REQUIRE(outcome.refusal.empty());
      REQUIRE((outcome.fault ? faults.contains(outcome.fault->rule) : faults.empty()));
      if (outcome.fault) continue;
      REQUIRE(decodeTensor(outcome.outputs.at("y")) == expected);
      ++completed;
    }
  }
  CHECK(completed > 2 * programs);
}

}  // namespace
}  // namespace tenon

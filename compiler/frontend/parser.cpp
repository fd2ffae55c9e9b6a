// Parses declarations and statements. docs/language.md has the grammar.
#include <algorithm>
#include <array>
#include <type_traits>
#include <utility>

#include "compiler/frontend/ast.h"

namespace tenon::ast {
namespace {

constexpr int64_t kMaxTileExtent = 65536;
constexpr size_t kMaxPlanes = 8;

// Statements of other languages, and what to write in their place. The words themselves are ordinary names.
constexpr auto kForeignStatements = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"do", "write 'while true', and 'break' out of it"},
    {"loop", "write 'while true', and 'break' out of it"},
    {"switch", "write 'if' and 'else if'"},
    {"elif", "write 'else if'"},
});

constexpr size_t kMaxFamily = 16;
constexpr std::array kAssignments{"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="};

class Parser {
 public:
  Parser(std::string_view text, const std::string& path) : tokens_(text, {path, 1, 1}) {}

  std::vector<Declaration> file() {
    std::vector<Declaration> declarations;
    while (!tokens_.atEnd()) {
      if (tokens_.accept("codec")) {
        addCodecs(declarations);
      } else {
        declarations.push_back(declaration());
      }
    }
    return declarations;
  }

 private:
  // Items with commas between them, and perhaps one after the last.
  template <class Parse>
  std::vector<std::invoke_result_t<Parse>> listUntil(std::string_view close, Parse parse, bool mayBeEmpty = false) {
    std::vector<std::invoke_result_t<Parse>> items;
    while ((items.empty() && !mayBeEmpty) || !tokens_.at(close)) {
      items.push_back(parse());
      if (!tokens_.accept(",") && !tokens_.at(close)) tokens_.failExpected(concat("',' or '", close, "'"));
    }
    tokens_.take();
    return items;
  }

  // A node whose first two members are its name and the name's location.
  template <class Node>
  Node named(std::string_view what) {
    Node node{};
    node.location = tokens_.here();
    node.name = tokens_.expectName(what);
    return node;
  }

  Expr name(std::string_view what) {
    const Location location = tokens_.here();
    return {.kind = Expr::Kind::Name, .location = location, .text = tokens_.expectName(what)};
  }

  int64_t integer() {
    const Expr expr = parseExpr(tokens_);
    const bool negative = expr.kind == Expr::Kind::Unary && expr.text == "-";
    const Expr& literal = negative ? expr.operands[0] : expr;
    if (literal.kind != Expr::Kind::Integer || literal.integer < 0) {
      fail(Rule::Syntax, startOf(expr), "expected an integer literal");
    }
    return negative ? -literal.integer : literal.integer;
  }

  Declaration declaration() {
    if (tokens_.accept("use")) return use();
    if (tokens_.accept("contract")) return contract();
    if (tokens_.accept("types")) return typeSet();
    if (tokens_.accept("layout")) return layout();
    if (tokens_.accept("kernel")) return function(/*isKernel=*/true);
    if (tokens_.accept("op")) return op();
    if (tokens_.accept("reference")) {
      tokens_.expect("motif");
      Function motif = function(/*isKernel=*/false);
      motif.isForReferences = true;
      return motif;
    }
    return std::visit(
        [](auto each) -> Declaration { return each; },
        member("'use', 'contract', 'motif', 'kernel', 'op', 'codec', 'layout', 'types', 'struct' or 'const'"));
  }

  Member member(std::string_view expected) {
    if (tokens_.accept("motif")) return function(/*isKernel=*/false);
    if (tokens_.accept("struct")) {
      auto record = named<Struct>("the struct's name");
      record.typeParameters = typeParameters();
      tokens_.expect("{");
      record.fields = listUntil("}", [&] { return field(); });
      return record;
    }
    if (!tokens_.accept("const")) tokens_.failExpected(expected);
    auto constant = named<Constant>("the constant's name");
    tokens_.expect("=");
    constant.value = tokens_.at("vec") ? parseType(tokens_) : parseExpr(tokens_);
    tokens_.expect(";");
    return constant;
  }

  Use use() {
    if (tokens_.peek().kind != TokenKind::String) tokens_.failExpected("a file name in quotes");
    const Location location = tokens_.here();
    const std::string_view quoted = tokens_.take().text;
    tokens_.expect(";");
    return {std::string(quoted.substr(1, quoted.size() - 2)), location};
  }

  NamedContract contract() {
    auto result = named<NamedContract>("the contract's name");
    tokens_.expect("(");
    result.parameters = listUntil(")", [&] { return tokens_.expectName("a parameter's name"); }, true);
    tokens_.expect("=");
    result.predicates = parseExprs(tokens_);
    tokens_.expect(";");
    return result;
  }

  std::vector<Expr> typeList() {
    if (!tokens_.accept("{")) return {name("'{' or the name of a set of types")};
    return listUntil("}", [&] { return name("a type"); });
  }

  TypeSet typeSet() {
    auto set = named<TypeSet>("the set's name");
    set.isAddition = tokens_.accept("+=");
    if (!set.isAddition) tokens_.expect("=");
    set.members = typeList();
    tokens_.expect(";");
    return set;
  }

  int tileExtent() {
    const Location location = tokens_.here();
    const int64_t extent = integer();
    if (extent < 1 || extent > kMaxTileExtent)
      fail(Rule::Type, location, "a block or a tile has from 1 to ", kMaxTileExtent, " values a side");
    return static_cast<int>(extent);
  }

  // A plane's name becomes a constant of the codec: its index.
  void plane(Codec& codec) {
    Plane result{.name = {}, .location = tokens_.here()};
    tokens_.expect("plane");
    if (tokens_.peek(1).kind == TokenKind::Name) {
      auto index = named<Constant>("the plane's name");
      index.value = {.kind = Expr::Kind::Integer, .location = index.location, .integer = std::ssize(codec.planes)};
      result.name = index.name;
      codec.members.emplace_back(std::move(index));
      codec.isTiled = true;
    }
    const std::optional<Element> unit = findElement(tokens_.peek().text);
    if (!unit) tokens_.failExpected("an element type");
    tokens_.take();
    result.unit = *unit;
    tokens_.expect("[");
    result.units = parseExpr(tokens_);
    tokens_.expect("]");
    tokens_.expect("per");
    if (tokens_.accept("tensor")) {
      codec.isTiled = true;
    } else {
      result.rows = 1;
      result.values = tileExtent();
      if (tokens_.accept(",")) {
        result.rows = std::exchange(result.values, tileExtent());
        codec.isTiled = true;
      }
    }
    result.location = tokens_.since(result.location);
    tokens_.expect(";");
    if (!codec.planes.empty() && (result.name.empty() || codec.planes.front().name.empty()))
      fail(Rule::Type, result.location, "where a format has several planes, each needs a name");
    if (codec.planes.size() == kMaxPlanes)
      fail(Rule::Type, result.location, "a format has at most ", kMaxPlanes, " planes");
    codec.planes.push_back(std::move(result));
  }

  void codecBody(Codec& codec, bool needsPlanes) {
    codec.self = codec.name;
    tokens_.expect("{");
    while ((needsPlanes && codec.planes.empty()) || tokens_.at("plane")) plane(codec);
    while (!tokens_.accept("}")) codec.members.push_back(member("'motif', 'struct', 'const' or '}'"));
  }

  // With a list and planes it is a family, which declares each format of the list.
  void addCodecs(std::vector<Declaration>& declarations) {
    auto codec = named<Codec>("the format's name");
    const bool isListed = tokens_.at("{", 1);
    if (tokens_.accept("in")) codec.extended = typeList();
    codecBody(codec, codec.extended.empty());
    if (codec.planes.empty() || codec.extended.empty()) {
      declarations.emplace_back(std::move(codec));
      return;
    }
    if (!isListed || codec.extended.size() > kMaxFamily)
      fail(Rule::Type, codec.location, "a codec with planes declares its formats, so list up to ", kMaxFamily,
           " new names in braces");
    for (const Expr& format : std::exchange(codec.extended, {})) {
      codec.name = format.text;
      codec.location = format.location;
      declarations.emplace_back(codec);
    }
  }

  Codec layout() {
    auto result = named<Codec>("the layout's name");
    tokens_.expect("of");
    result.base = tokens_.expectName("a name for the base type");
    tokens_.expect("in");
    result.extended = typeList();
    result.isTiled = true;
    codecBody(result, true);
    return result;
  }

  Field field() {
    auto result = named<Field>("a name");
    tokens_.expect(":");
    result.type = parseType(tokens_);
    return result;
  }

  Field parameter() {
    const bool isOptional = tokens_.peek(1).kind == TokenKind::Name && tokens_.accept("optional");
    const bool modified = tokens_.peek(1).kind == TokenKind::Name;
    const bool isConstant = modified && tokens_.accept("const");
    const bool isStable = modified && !isConstant && tokens_.accept("stable");
    Access access = Access::In;
    if (modified && !isConstant && !isStable && (tokens_.at("out") || tokens_.at("inout"))) {
      access = tokens_.take().text == "out" ? Access::Out : Access::InOut;
    }
    Field result = field();
    result.access = access;
    result.isConstant = isConstant;
    result.isStable = isStable;
    result.isOptional = isOptional;
    if (tokens_.accept("=")) result.fallback = parseExpr(tokens_);
    return result;
  }

  Tuning tuning() {
    Tuning result{.location = tokens_.here(), .names = {}, .rows = {}};
    const auto nextName = [&] { return tokens_.expectName("a tuning value's name"); };
    const bool isTuple = tokens_.accept("(");
    result.names = isTuple ? listUntil(")", nextName) : std::vector{nextName()};
    tokens_.expect("in");
    tokens_.expect("{");
    result.rows = listUntil("}", [&] {
      if (!isTuple) return std::vector{integer()};
      const Location start = tokens_.here();
      tokens_.expect("(");
      std::vector<int64_t> row = listUntil(")", [&] { return integer(); });
      if (row.size() != result.names.size()) fail(Rule::Syntax, start, "expected ", result.names.size(), " values");
      return row;
    });
    return result;
  }

  void launch(Function& kernel) {
    if (tokens_.accept("specialize")) {
      do {
        kernel.specialized.push_back(name("a dimension or an int parameter"));
      } while (tokens_.accept(","));
    }
    while (tokens_.accept("tune")) kernel.tunings.push_back(tuning());
    if (tokens_.at("where") || tokens_.at("specialize"))
      fail(Rule::Syntax, tokens_.here(),
           "a kernel's clauses come in the order 'where', 'specialize', 'tune', 'launch'");
    kernel.launch = tokens_.here();
    for (const char* word : {"launch", "grid", "("}) tokens_.expect(word);
    kernel.grid = listUntil(")", [&] { return parseExpr(tokens_); });
    if (kernel.grid.size() > 3) fail(Rule::Syntax, startOf(kernel.grid[3]), "a grid has at most three axes");
    for (const char* word : {"block", "("}) tokens_.expect(word);
    kernel.threads = parseExpr(tokens_);
    tokens_.expect(")");
    const auto option = [&](const char* word, std::optional<Expr>& value) {
      if (!tokens_.accept(word)) return;
      tokens_.expect("(");
      value = parseExpr(tokens_);
      tokens_.expect(")");
    };
    option("cluster", kernel.cluster);
    option("producers", kernel.producers);
    if (kernel.producers) option("registers", kernel.registers);
    option("resident", kernel.resident);
    if (tokens_.at("cluster") || tokens_.at("producers") || tokens_.at("registers")) {
      fail(Rule::Syntax, tokens_.here(),
           "a launch's parts come in the order 'grid', 'block', 'cluster', 'producers' with its 'registers', "
           "'resident'");
    }
  }

  std::vector<TypeSet> typeParameters() {
    if (!tokens_.accept("<")) return {};
    return listUntil(">", [&] {
      if (!tokens_.at("in", 1) && tokens_.accept("const")) return named<TypeSet>("the constant's name");
      auto set = named<TypeSet>("a type parameter");
      tokens_.expect("in");
      set.members = typeList();
      return set;
    });
  }

  Function header(std::string_view what, bool isKernel) {
    auto result = named<Function>(what);
    result.isKernel = isKernel;
    result.typeParameters = typeParameters();
    tokens_.expect("(");
    result.parameters = listUntil(")", [&] { return parameter(); }, true);
    if (!isKernel && tokens_.accept("->")) result.result = parseType(tokens_);
    result.where = tokens_.here();
    if (tokens_.accept("where")) result.contract = parseExprs(tokens_);
    return result;
  }

  Function function(bool isKernel) {
    Function result = header(isKernel ? "the kernel's name" : "the motif's name", isKernel);
    for (const Field& each : result.parameters) {
      if (each.isStable && !isKernel) fail(Rule::Type, each.location, "only a kernel's parameter can be stable");
      if (each.isOptional || each.fallback) fail(Rule::Type, each.location, "only an op's parameter can be left out");
    }
    if (isKernel) launch(result);
    result.body = body();
    return result;
  }

  Op op() {
    const Function function = header("the op's name", /*isKernel=*/true);
    Op result{function.name, function.location, function};
    const auto single = [&](const char* word, std::optional<Expr>& clause) {
      if (!tokens_.at(word)) return false;
      if (clause) fail(Rule::Syntax, tokens_.here(), "an op has one '", word, "'");
      tokens_.take();
      clause = parseExpr(tokens_);
      return true;
    };
    while (!tokens_.at("{") && !tokens_.at(";")) {
      if (single("accuracy", result.accuracy) || single("tokens", result.tokens) || single("judge", result.judge) ||
          single("choose", result.choice))
        continue;
      if (tokens_.accept("draw")) {
        do {
          Expr operand = name("an input");
          tokens_.expect("=");
          result.draws.emplace_back(std::move(operand), parseExpr(tokens_));
        } while (tokens_.accept(","));
      } else if (tokens_.at("weights") || tokens_.at("separable")) {
        std::vector<Expr>& list = tokens_.take().text == "weights" ? result.weights : result.separable;
        for (Expr& each : parseExprs(tokens_)) list.push_back(std::move(each));
      } else {
        tokens_.failExpected("'accuracy', 'tokens', 'weights', 'separable', 'draw', 'judge', 'choose', '{' or ';'");
      }
    }
    result.hasBody = !tokens_.accept(";");
    if (result.hasBody) result.function.body = body();
    return result;
  }

  std::vector<Stmt> body() {
    tokens_.expect("{");
    std::vector<Stmt> statements;
    while (!tokens_.accept("}")) {
      if (tokens_.atEnd()) tokens_.failExpected("'}'");
      statements.push_back(statement());
    }
    return statements;
  }

  Stmt statement(bool afterConstIf = false) {
    if (++nesting_ > kMaxNesting) {
      fail(Rule::Syntax, tokens_.here(), "statements nest deeper than the limit of ", kMaxNesting, " levels");
    }
    const bool twoWords = tokens_.peek(1).kind == TokenKind::Name;
    Stmt result;
    if (tokens_.at("if") || (tokens_.at("const") && tokens_.at("if", 1))) {
      result = branch(afterConstIf);
    } else if (tokens_.at("for") || (tokens_.at("unroll") && twoWords)) {
      result = loop();
    } else if (atWhile()) {
      result = {.kind = Stmt::Kind::While, .location = tokens_.here()};
      tokens_.take();
      result.exprs.push_back(parseExpr(tokens_));
      result.body = body();
    } else if (twoWords && tokens_.accept("motif")) {
      const auto motif = std::make_shared<const Function>(function(/*isKernel=*/false));
      result = {.kind = Stmt::Kind::Motif, .location = motif->location, .name = motif->name, .motif = motif};
    } else if (twoWords && tokens_.accept("pipeline")) {
      result = pipeline();
    } else if (twoWords && tokens_.accept("produce")) {
      result = produce();
    } else if (tokens_.at("const") && twoWords) {
      fail(Rule::Syntax, tokens_.here(), "in a body, write 'let' for 'const': it is a constant whenever its value is");
    } else {
      const bool declares = tokens_.at("let") || tokens_.at("var") || (tokens_.at("shared") && twoWords);
      result = declares ? variable() : simple();
      tokens_.expect(";");
    }
    --nesting_;
    return result;
  }

  // The word may be a variable's name or a motif's, in a statement that ends before any brace.
  bool atWhile() const {
    if (!tokens_.at("while")) return false;
    size_t next = 1;
    while (tokens_.peek(next).kind != TokenKind::End && !tokens_.at("{", next) && !tokens_.at(";", next)) ++next;
    return !tokens_.at(";", next) || tokens_.peek(1).kind != TokenKind::Punctuation;
  }

  // An `else if` after a `const if` is decided at compile time too.
  Stmt branch(bool compileTime) {
    Stmt result{.kind = Stmt::Kind::If, .location = tokens_.here()};
    result.compileTime = tokens_.accept("const") || compileTime;
    tokens_.take();
    result.exprs.push_back(parseExpr(tokens_));
    result.body = body();
    if (!tokens_.accept("else")) return result;
    if (tokens_.at("if")) {
      result.orElse.push_back(statement(result.compileTime));
    } else {
      result.orElse = body();
    }
    return result;
  }

  Stmt loop() {
    Stmt result{.kind = Stmt::Kind::For, .location = tokens_.here()};
    result.compileTime = tokens_.take().text == "unroll";
    result.name = tokens_.expectName("the loop variable");
    tokens_.expect("in");
    result.exprs.push_back(parseExpr(tokens_));
    tokens_.expect("..");
    result.exprs.push_back(parseExpr(tokens_));
    if (tokens_.accept("step")) result.exprs.push_back(parseExpr(tokens_));
    result.body = body();
    return result;
  }

  Stmt pipeline() {
    Stmt result{.kind = Stmt::Kind::Pipeline, .location = tokens_.here(), .name = tokens_.expectName("a name")};
    tokens_.expect(":");
    result.type = parseType(tokens_);
    tokens_.expect("stages");
    result.exprs.push_back(parseExpr(tokens_));
    result.spansCluster = tokens_.accept("multicast");
    tokens_.expect(";");
    return result;
  }

  Stmt produce() {
    Stmt result{.kind = Stmt::Kind::Produce, .location = tokens_.here(), .name = tokens_.expectName("the slot's name")};
    tokens_.expect("from");
    result.exprs.push_back(parseExpr(tokens_));
    result.body = body();
    return result;
  }

  Stmt variable() {
    const std::string_view keyword = tokens_.take().text;
    auto result = named<Stmt>("a name");
    if (keyword == "shared" || tokens_.at(":")) {
      tokens_.expect(":");
      result.type = parseType(tokens_);
    }
    if (keyword == "shared") {
      result.kind = Stmt::Kind::Shared;
      if (tokens_.accept("swizzle")) result.exprs.push_back(parseExpr(tokens_));
      result.spansCluster = tokens_.accept("distributed");
      return result;
    }
    result.kind = keyword == "let" ? Stmt::Kind::Let : Stmt::Kind::Var;
    if (keyword == "var" && result.type && !tokens_.at("=")) return result;
    tokens_.expect("=");
    result.exprs.push_back(parseExpr(tokens_));
    return result;
  }

  Stmt simple() {
    Stmt result{.kind = Stmt::Kind::Call, .location = tokens_.here()};
    if (tokens_.accept("return")) {
      result.kind = Stmt::Kind::Return;
      if (!tokens_.at(";")) result.exprs.push_back(parseExpr(tokens_));
      return result;
    }
    if ((tokens_.at("break") || tokens_.at("continue")) && tokens_.at(";", 1)) {
      result.kind = tokens_.take().text == "break" ? Stmt::Kind::Break : Stmt::Kind::Continue;
      return result;
    }
    if (tokens_.peek().kind != TokenKind::Name) tokens_.failExpected("a statement");
    const std::string_view first = tokens_.peek().text;
    result.exprs.push_back(parseExpr(tokens_));
    const bool isCall = result.exprs[0].kind == Expr::Kind::Call;
    const bool assigns = std::ranges::any_of(kAssignments, [&](const char* sign) { return tokens_.at(sign); });
    for (const auto& [word, advice] : kForeignStatements) {
      if (word == first && !(isCall ? tokens_.at(";") : assigns))
        fail(Rule::Syntax, result.location, "the language has no '", word, "' statement; ", advice);
    }
    if (isCall) return result;
    if (!assigns) tokens_.failExpected("'=', or an assignment such as '+='");
    result.kind = Stmt::Kind::Assign;
    result.location = tokens_.here();
    result.name = tokens_.take().text;
    result.exprs.push_back(parseExpr(tokens_));
    if (tokens_.accept("within")) result.exprs.push_back(parseExpr(tokens_));
    return result;
  }

  Tokens tokens_;
  int nesting_ = 0;
};

}  // namespace

std::vector<Declaration> parse(std::string_view text, const std::string& path) { return Parser(text, path).file(); }

}  // namespace tenon::ast

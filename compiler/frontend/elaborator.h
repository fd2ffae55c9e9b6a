// Walks one function's syntax tree with its types and constants bound. Only the front end's own files include this.
#pragma once

#include <functional>
#include <memory>
#include <unordered_map>

#include "compiler/frontend/builder.h"
#include "compiler/frontend/elaborate.h"

namespace tenon::frontend {

struct MotifInstance {
  std::vector<const Type*> parameters;
  const Type* result = nullptr;
  std::vector<std::optional<int64_t>> extents;  // of a result that is a view, where they are constants
  std::optional<int64_t> constant;              // its result, if that is one
  mlir::func::FuncOp function;                  // null until a live call needs the body
  int64_t size = 0;                             // in ops, with its own calls inlined
  int64_t arrays = 0;                           // that it declares in shared memory, likewise
};

// What the functions of one module share.
struct Unit {
  Unit(mlir::MLIRContext& context, const Program& program);

  mlir::MLIRContext& context;
  const Program& program;
  Types types;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  std::map<std::string, MotifInstance> motifs;
  std::map<std::pair<const void*, const Type*>, Value> constants;  // by declaration and codec
  // The calls that lead here, each with the types of the motifs that it passes.
  std::vector<std::pair<const ast::Function*, std::string>> callers;
  int depth = 0;
  int64_t steps = 0;
};

// The types and the constants that a call, or the name of a struct, gives to generic parameters.
using Generics = std::map<std::string, Value>;

class Elaborator {
 public:
  // `self` is the type whose codec's members are in scope.
  Elaborator(Unit& unit, const Type* self, Mode mode = Mode::Kernel);

  // functions.cpp
  void bind(const Instance& instance);
  void kernel(const ast::Function& entry, const Instance& instance, bool withBody);
  void checkMotif(const ast::Function& motif, const TypeNames& types);
  // For predicates that stand outside the entry, such as those of a route.
  void declareRequest(const ast::Function& entry);
  PredicateScope predicateScope();

  // references.cpp
  void reference(const ast::Op& op, const TypeNames& types, ReferencePart part);
  // Fails outside a reference.
  void expectReference(std::string_view what) const;
  // Fails inside one.
  void expectKernel(std::string_view what) const;
  // Whether the codec of a type declares that member, as in `W.scale`.
  bool hasMember(const Expr& expr);
  // The words of the constant of that name.
  std::vector<int32_t> tableNamed(const Expr& name);

  // expressions.cpp
  Value eval(const Expr& expr);
  const Type* evalType(const Expr& expr);
  Value evalAs(const Expr& expr, const Type* type, std::string_view role);
  int64_t evalConstant(const Expr& expr, std::string_view role, int64_t least, int64_t most);
  // A mistake that depends on a constant's value: an error, unless that constant also makes this code dead.
  [[noreturn]] void failIfLive(const Location& location, const std::string& message) const;
  const Type* typeNamed(const std::string& name);
  Value lazily(const Value& condition, const std::function<Value()>& whenTrue, const std::function<Value()>& whenFalse);

  // A `let`, a `var` or a parameter; null for any other name.
  const Value* findVariable(const Expr& name);

  // tile_loops.cpp
  enum class Visit : uint8_t { Map, Each, EachPair };
  // Calls the motif for a thread's elements of a tile of that type, with their rows and columns. Unless `tile` is null,
  // its element comes first.
  Value overElements(const Type* type, const Value* tile, const Value& motif, const Location& location, Visit visit);

  Builder& builder() { return builder_; }
  Types& types() { return unit_.types; }

 private:
  struct Binding {
    std::string name;
    Value value;
    bool isMutable = false;
    bool isOutOfReach = false;  // a `var` of the body around a motif
  };
  // The positions of two variables that no source can name, in a loop that has a `break` or a `continue`.
  struct Exits {
    size_t hasStopped;
    size_t skipsRest;  // of this round
  };
  // Thrown to give up checking dead code.
  struct DeadEnd {};
  // Counts work and recursion against their limits.
  class Step {
   public:
    Step(Elaborator& elaborator, const Location& location);
    Step(const Step&) = delete;
    Step& operator=(const Step&) = delete;
    ~Step() { --unit_.depth; }

   private:
    Unit& unit_;
  };
  // Ends the names that are declared during its life.
  class Scope {
   public:
    explicit Scope(Elaborator& elaborator);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Elaborator& elaborator_;
    size_t outerStart_;
  };

  // names.cpp
  void declare(const std::string& name, const Location& location, Value value, bool isMutable = false);
  void forgetFrom(size_t position);
  Binding* findBinding(const std::string& name);
  Binding* findBinding(const std::string& name, const Location& place);
  const ast::Codec* codecAround(const Expr& name) const;
  const ast::Member* findMember(const Type* type, const Expr& name) const;
  std::optional<Value> findGlobal(const Expr& name);
  Value valueOf(const ast::Constant& constant, const Type* self);
  const ast::Struct* findStruct(const Expr& name) const;
  std::optional<Value> findMotif(const Expr& name);
  const Type* tileType(const Expr& expr);
  Value name(const Expr& expr);
  Value threadName(const Expr& expr);
  Value typeMember(const Type* type, const Expr& expr);
  [[noreturn]] void failLacks(const Type* type, const Expr& member) const;

  // expressions.cpp
  const Value& evalInPlace(const Expr& expr, Value& storage);
  const Value& member(const Expr& expr, Value& storage);
  const Value& index(const Expr& expr, Value& storage);
  int registerIndex(const Value& base, const Expr& index);
  Value sliceOf(const Value& view, int axis, const Expr& range);
  std::optional<Value> launchMember(const Expr& expr);
  Value binary(const Expr& expr);
  Value choose(const Value& mask, const Expr& expr);
  Value list(const Expr& expr);
  const Type* arrayOf(const Type* elements, int64_t count, const Location& location);

  // calls.cpp
  Value call(const Expr& expr);
  std::optional<Value> callByName(const Expr& expr);
  std::vector<Value> evalAll(const Expr& call);
  Value construct(const Type* type, const Expr& expr, const std::vector<Value>& values);
  Value callMotif(const Value& callee, const Expr& expr);
  Value callMotif(const Value& callee, const Expr& expr, const std::vector<Value>& arguments);
  Value callWith(const Value& callee, const std::vector<Value>& arguments, const Location& location);
  const MotifInstance& instantiate(const Value& callee, const Instance& chosen, const std::vector<Value>& arguments,
                                   const Location& location, std::string& symbol);
  Value invoke(const Value& callee, const Instance& chosen, const std::vector<Value>& arguments,
               const Location& location);

  // generics.cpp
  Generics generics(const std::string& owner, const std::vector<ast::TypeSet>& parameters, const Expr& name,
                    const std::vector<ast::Field>& fields = {}, const std::vector<Value>& arguments = {});
  const Type* structType(const ast::Struct& record, const Type* self, const Generics& generics = {});
  Value motifValue(const ast::Function& motif, const Type* self, const Generics& generics = {});
  Value capture(const ast::Stmt& stmt);
  void declareCaptures(const Type* motif);

  // functions.cpp
  const Type* parameterType(const Expr& type);
  Value addArgument(const Type* type, const Location& location);
  MotifInstance motifSignature(const ast::Function& motif);
  std::vector<std::optional<int64_t>> constantsOf(const Expr& viewType);
  void motifBody(const ast::Function& motif, MotifInstance& instance, const std::string& symbol);
  void requireContract(const ast::Function& function, const std::vector<Expr>& predicates);
  std::vector<Expr> shapePredicates(const std::string& view, const Type* elements, std::span<const Expr> shape,
                                    const std::function<bool(int)>& declares);
  Value variable(const Variable& variable);
  Value argument(const std::string& name, const Type* type);
  void declareOperands(const ast::Function& entry, const Signature& signature);
  mlir::func::FuncOp finishEntry(const std::string& symbol, const Location& location);
  Value operand(const Parameter& parameter, bool isAlone);
  void runAlone(const ast::Function& motif, const Instance& instance);
  void functionBody(const ast::Function& function, const Type* result);

  // references.cpp
  void judge(const ast::Op& op, const Signature& signature);
  bool declareArray(const ast::Stmt& stmt);

  // statements.cpp
  void statements(std::span<const ast::Stmt> list);
  void block(const std::vector<ast::Stmt>& list);
  void statement(const ast::Stmt& stmt);
  void declareVariable(const ast::Stmt& stmt);
  void declareShared(const ast::Stmt& stmt);
  void assign(const ast::Stmt& stmt);
  void limit(const Value& row, const Value& position, const Expr& limit);
  void assignRegister(const ast::Stmt& stmt, const Value& value);
  void returnFrom(const ast::Stmt& stmt);

  // pipelines.cpp
  void addProducers(const ast::Function& kernel, ir::LaunchOp launch, const Value& threads);
  void declarePipeline(const ast::Stmt& stmt);
  void produce(const ast::Stmt& stmt);

  // control.cpp
  std::vector<size_t> assignedIn(std::span<const ast::Stmt> first, std::span<const ast::Stmt> second = {});
  void branch(const Value& condition, const std::vector<size_t>& assigned, const std::function<void()>& whenTrue,
              const std::function<void()>& whenFalse);
  void unlessSkipped(std::span<const ast::Stmt> rest);
  void checkDead(const std::function<void()>& code);
  void ifStatement(const ast::Stmt& stmt);
  // The position of the variable that says whether the statements that come next are skipped.
  size_t skipFlag() const { return exits_.empty() ? kReturned : exits_.back().skipsRest; }

  // loops.cpp
  void loopStatement(const ast::Stmt& stmt);
  void buildLoop(const ast::Stmt& stmt, const std::array<Value, 3>& range, std::optional<size_t> hasStopped);
  void unroll(const ast::Stmt& stmt, std::optional<size_t> hasStopped);
  void round(const ast::Stmt& stmt, std::optional<size_t> hasStopped);
  void jump(const ast::Stmt& stmt);
  void leaveFunction();

  // The first two bindings are variables that no source can name: whether the function has returned, and what.
  static constexpr size_t kReturned = 0;
  static constexpr size_t kResult = 1;

  Unit& unit_;
  const Type* self_;
  std::unique_ptr<mlir::Block> entry_ = std::make_unique<mlir::Block>();
  Builder builder_;
  std::deque<Binding> bindings_;
  std::unordered_map<std::string, std::vector<size_t>> positions_;
  size_t scopeStart_ = 0;
  std::vector<Exits> exits_;                  // of the loops around, outermost first
  std::map<std::string, const Type*> given_;  // by parameter: the types of the motifs and slices that the call passes
  const ast::Function* function_ = nullptr;
  const Type* resultType_ = nullptr;
  int64_t inlinedOps_ = 0;
  int64_t arrays_ = 0;
  bool isDead_ = false;
  bool isUsers_ = false;       // the function, and so its variables
  bool isInContract_ = false;  // or in an operand's extent, where no motif hides a built-in
};

// builtins.cpp: the value of a call of a built-in function; none if there is no such built-in.
std::optional<Value> callBuiltin(Elaborator& elaborator, const Expr& call);
bool isBuiltin(std::string_view name);

// generics.cpp: what a generic struct has for one of its parameters.
std::optional<Value> parameterOf(const Type* record, const std::string& name);
// Those that a motif was given where it became a value, as in `apply(widen<f16>)`.
Generics genericsOf(const Type* motif);

inline Value typeValue(const Type* type) { return {.type = type, .isType = true}; }

}  // namespace tenon::frontend

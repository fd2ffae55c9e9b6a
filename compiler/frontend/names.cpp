// What a name means. The nearest wins: a variable, a member of the codec, a declaration of the user's, one
// of the library, a built-in. Code of the library passes over all that is the user's.
#include <cmath>

#include "compiler/frontend/elaborator.h"
#include "compiler/frontend/storage.h"
#include "contracts/device.h"

namespace tenon::frontend {

using Kind = Type::Kind;

namespace {

// Together these bound the time and the stack that any source can take.
constexpr int64_t kMaxSteps = 10 * kMaxOps;
constexpr int kMaxDepth = 2 * kMaxNesting;

}  // namespace

Unit::Unit(mlir::MLIRContext& context, const Program& program)
    : context(context), program(program), module(mlir::ModuleOp::create(mlir::UnknownLoc::get(&context))) {}

Elaborator::Elaborator(Unit& unit, const Type* self, Mode mode)
    : unit_(unit), self_(self), builder_(unit.context, unit.types, *entry_, mode) {
  bindings_.push_back({"", builder_.boolean(false), true});
  bindings_.push_back({"", builder_.none(), true});
}

Elaborator::Step::Step(Elaborator& elaborator, const Location& location) : unit_(elaborator.unit_) {
  if (unit_.depth == kMaxDepth) {
    fail(Rule::Type, location, "calls, constants, statements and early returns nest deeper than the limit of ",
         kMaxDepth, " levels here, or a declaration depends on itself");
  }
  if (++unit_.steps > kMaxSteps || elaborator.builder_.opCount() + elaborator.inlinedOps_ > kMaxOps) {
    fail(Rule::Type, location, "unrolled and inlined, this code passes the limit of ", kMaxOps, " operations");
  }
  ++unit_.depth;
}

Elaborator::Scope::Scope(Elaborator& elaborator)
    : elaborator_(elaborator), outerStart_(std::exchange(elaborator.scopeStart_, elaborator.bindings_.size())) {}

Elaborator::Scope::~Scope() {
  elaborator_.forgetFrom(elaborator_.scopeStart_);
  elaborator_.scopeStart_ = outerStart_;
}

void Elaborator::declare(const std::string& name, const Location& location, Value value, bool isMutable) {
  std::vector<size_t>& positions = positions_[name];
  if (!positions.empty() && positions.back() >= scopeStart_)
    fail(Rule::Type, location, "'", name, "' is already declared");
  builder_.name(value, name);
  value.literal.reset();
  positions.push_back(bindings_.size());
  bindings_.push_back({name, std::move(value), isMutable});
}

void Elaborator::forgetFrom(size_t position) {
  for (; bindings_.size() > position; bindings_.pop_back()) positions_[bindings_.back().name].pop_back();
}

Elaborator::Binding* Elaborator::findBinding(const std::string& name) {
  const auto found = positions_.find(name);
  return found == positions_.end() || found->second.empty() ? nullptr : &bindings_[found->second.back()];
}

// A contract of the library is written out among the variables of whoever names it, and they must not capture its
// names.
Elaborator::Binding* Elaborator::findBinding(const std::string& name, const Location& place) {
  Binding* binding = findBinding(name);
  const Program& program = unit_.program;
  if (binding == nullptr || !isUsers_ || !program.isLibrary(place)) return binding;
  return name == "arch" || name == "multiprocessors" || findElement(name) ||
                 program.declares(program.fullName(name, place))
             ? nullptr
             : binding;
}

const Value* Elaborator::findVariable(const Expr& name) {
  const Binding* binding = name.isName() ? findBinding(name.text, name.location) : nullptr;
  if (binding != nullptr && binding->isOutOfReach) {
    fail(Rule::Type, name.location, "'", name.text,
         "' is a 'var' of the body around this motif; pass it, or give its value to a 'let'");
  }
  return binding != nullptr ? &binding->value : nullptr;
}

const ast::Codec* Elaborator::codecAround(const Expr& name) const {
  return self_ != nullptr ? unit_.program.codecAround(self_->name, name.location) : nullptr;
}

const ast::Member* Elaborator::findMember(const Type* type, const Expr& name) const {
  return unit_.program.findMember(type->name, name.text, name.location);
}

bool Elaborator::hasMember(const Expr& expr) {
  if (expr.kind != Expr::Kind::Member)
    fail(Rule::Type, expr.location, "'has' takes a member of a type, as in has(W.scale)");
  return findMember(evalType(expr.operands[0]), expr) != nullptr;
}

std::vector<int32_t> Elaborator::tableNamed(const Expr& name) {
  const ast::Constant* table =
      name.isName() && findVariable(name) == nullptr ? unit_.program.find<ast::Constant>(name) : nullptr;
  if (table == nullptr || table->value.kind != Expr::Kind::List)
    fail(Rule::Type, name.location, "a table is the name of a file's 'const' that lists numbers");
  if (!llvm::isPowerOf2_64(table->value.operands.size()))
    fail(Rule::Type, table->location, "a table's length must be a power of two, and is ", table->value.operands.size());
  std::vector<int32_t> words;
  for (const Expr& each : table->value.operands) {
    if ((each.kind != Expr::Kind::Integer && each.kind != Expr::Kind::Unsigned) || !llvm::isUInt<32>(each.integer))
      fail(Rule::Type, each.location, "a table holds plain numbers that fit a u32");
    words.push_back(static_cast<int32_t>(each.integer));
  }
  unit_.steps += std::ssize(words) / 64;
  return words;
}

const Type* Elaborator::typeNamed(const std::string& name) {
  if (name == "int") return types().integer();
  if (name == "bool") return types().boolean();
  const ast::Codec* codec = unit_.program.findFormat(name);
  if (const std::optional<Element> element = findElement(name); element && !unit_.program.declares(name))
    return types().scalar(*element);
  if (codec == nullptr) return nullptr;
  const Type* known = types().find(name);
  return known != nullptr ? known : types().format(name, *codec, storageOfFormat(unit_.program, name));
}

// A constant of elements is computed anew at each use, and the passes fold it.
Value Elaborator::valueOf(const ast::Constant& constant, const Type* self) {
  if (const auto known = unit_.constants.find({&constant, self}); known != unit_.constants.end()) return known->second;
  Elaborator inner(unit_, self, builder_.mode());
  Value value = inner.eval(constant.value);
  if (value.isType || value.constant) return unit_.constants[{&constant, self}] = value;
  const auto computes = [](mlir::Operation& op) {
    return mlir::isa<mlir::arith::ArithDialect, mlir::math::MathDialect, mlir::vector::VectorDialect>(op.getDialect());
  };
  if ((!value.isPacket() && !value.type->isAggregate()) || !llvm::all_of(*inner.entry_, computes)) {
    fail(Rule::Type, constant.location, "'", constant.name,
         "' must be a constant: a type, or a value that follows from literals without a call of a motif");
  }
  mlir::OpBuilder& ops = builder_.ops();
  ops.getInsertionBlock()->getOperations().splice(ops.getInsertionPoint(), inner.entry_->getOperations());
  inlinedOps_ += inner.builder_.opCount();
  return value;
}

const ast::Struct* Elaborator::findStruct(const Expr& name) const {
  const ast::Codec* codec = codecAround(name);
  const ast::Member* member = codec != nullptr ? codec->find(name.text) : nullptr;
  const auto* own = std::get_if<ast::Struct>(member);
  return own != nullptr ? own : unit_.program.find<ast::Struct>(name);
}

std::optional<Value> Elaborator::findMotif(const Expr& name) {
  const ast::Codec* codec = codecAround(name);
  if (const auto* own = std::get_if<ast::Function>(codec != nullptr ? codec->find(name.text) : nullptr))
    return motifValue(*own, self_);
  const auto* motif = unit_.program.find<ast::Function>(name);
  return motif != nullptr ? std::optional(motifValue(*motif, nullptr)) : std::nullopt;
}

std::optional<Value> Elaborator::findGlobal(const Expr& name) {
  if (const ast::Codec* codec = codecAround(name)) {
    if (name.text == codec->self) return typeValue(self_);
    if (name.text == codec->base) return typeValue(typeNamed(self_->storage.base));
    const ast::Member* member = codec->find(name.text);
    if (const auto* constant = std::get_if<ast::Constant>(member)) return valueOf(*constant, self_);
    if (const auto* record = std::get_if<ast::Struct>(member)) return typeValue(structType(*record, self_));
  }
  const std::string full = unit_.program.fullName(name.text, name.location);
  if (const auto* constant = unit_.program.find<ast::Constant>(full)) return valueOf(*constant, nullptr);
  if (const auto* record = unit_.program.find<ast::Struct>(full)) return typeValue(structType(*record, nullptr));
  if (const Type* type = typeNamed(full)) return typeValue(type);
  return std::nullopt;
}

const Type* Elaborator::tileType(const Expr& expr) {
  expectKernel("a tile");
  const Type* element = evalType(expr.generics[0]);
  if (!element->is(Kind::Scalar)) fail(Rule::Type, expr.generics[0].location, "a tile cannot hold ", element);
  const int64_t rows = evalConstant(expr.generics[1], "a tile's rows", INT64_MIN, INT64_MAX);
  const int64_t columns = evalConstant(expr.generics[2], "a tile's columns", 1, kMaxTileColumns);
  if (rows != 16 && rows != 64 && (rows != 1 || columns == 1)) {
    failIfLive(
        expr.generics[1].location,
        concat("a tile has 16 rows in a warp, 64 in a warp group, or is a single row of several columns; not ", rows));
  }
  if (columns != 1 && columns % 8 != 0)
    failIfLive(expr.generics[2].location, concat("a tile has one column or a multiple of 8, not ", columns));
  return types().tile(element->element, static_cast<int>(rows), static_cast<int>(columns));
}

Value Elaborator::name(const Expr& expr) {
  if (expr.text == "vec" && expr.generics.size() == 2) {
    const Type* element = evalType(expr.generics[0]);
    if (!element->is(Kind::Scalar)) fail(Rule::Type, expr.generics[0].location, "a vector cannot hold ", element);
    const int64_t length = evalConstant(expr.generics[1], "a vector's length", 1, kMaxVectorLength);
    return typeValue(types().vector(element->element, static_cast<int>(length)));
  }
  if (const ast::Struct* record = expr.generics.empty() ? nullptr : findStruct(expr)) {
    const Type* self = unit_.program.find<ast::Struct>(expr) == record ? nullptr : self_;
    return typeValue(structType(*record, self, generics(record->name, record->typeParameters, expr)));
  }
  if (expr.text == "tile" && expr.generics.size() == 3 && !findMotif(expr)) return typeValue(tileType(expr));
  if (const std::optional<Value> plain = expr.generics.empty() ? std::nullopt : findMotif(expr)) {
    const ast::Function& motif = *plain->type->motif;
    return motifValue(motif, plain->type->inner, generics(motif.name, motif.typeParameters, expr));
  }
  if (!expr.generics.empty()) fail(Rule::Type, expr.location, "'", print(expr), "' is no type that can stand here");
  if (std::optional<Value> global = findGlobal(expr)) return std::move(*global);
  if (expr.text == "true" || expr.text == "false") return builder_.boolean(expr.text == "true");
  if (llvm::is_contained({"thread", "warp", "lane", "arch"}, expr.text)) return threadName(expr);
  if (expr.text == "infinity") {
    Value infinity = builder_.at(expr.location).number(types().scalar(Element::F32), INFINITY);
    infinity.literal = INFINITY;
    return infinity;
  }
  if (std::optional<Value> motif = findMotif(expr)) return std::move(*motif);
  if (expr.text == "multiprocessors") return threadName(expr);
  if (isBuiltin(expr.text)) return {types().motif(expr.text, nullptr, nullptr, {})};
  fail(Rule::Type, expr.location, "there is no value or type named '", expr.text, "'", unit_.program.hintAt(expr.text));
}

Value Elaborator::threadName(const Expr& expr) {
  const std::string& name = expr.text;
  builder_.at(expr.location);
  expectKernel(name);
  if (name == "arch") return argument(name, types().integer());
  if (name == "multiprocessors") return argument(kMultiprocessors, types().integer());
  const Value thread{types().integer(), builder_.create<ir::ThreadOp>(builder_.ops().getIndexType())};
  builder_.name(thread, "thread");
  const Value result =
      name == "thread" ? thread : builder_.binary(name == "warp" ? "/" : "%", thread, builder_.integer(32));
  builder_.name(result, name);
  return result;
}

Value Elaborator::typeMember(const Type* type, const Expr& expr) {
  const ast::Member* member = findMember(type, expr);
  if (const auto* constant = std::get_if<ast::Constant>(member)) return valueOf(*constant, type);
  if (const auto* record = std::get_if<ast::Struct>(member)) return typeValue(structType(*record, type));
  if (const auto* motif = std::get_if<ast::Function>(member)) return motifValue(*motif, type);
  if (std::optional<Value> parameter = parameterOf(type, expr.text)) return std::move(*parameter);
  if (type->is(Kind::Scalar) || type->is(Kind::Format)) {
    if (expr.text == "BLOCK") return builder_.integer(type->storage.blockValues);
    if (expr.text == "UNITS") return builder_.integer(type->storage.blockUnits);
    if (expr.text == "Unit") return typeValue(types().scalar(type->element));
    if (expr.text == "Base" && !type->storage.base.empty()) return typeValue(typeNamed(type->storage.base));
  }
  failLacks(type, expr);
}

void Elaborator::failLacks(const Type* type, const Expr& member) const {
  const ast::Codec* codec = unit_.program.findCodec(type->name, member.location);
  if (codec == nullptr) fail(Rule::Type, member.location, type, " has no codec, so it lacks '", member.text, "'");
  throw Error({Rule::Type,
               member.location,
               concat("the codec of ", type, " lacks '", member.text, "'"),
               {{codec->location, "the codec is here"}}});
}

}  // namespace tenon::frontend

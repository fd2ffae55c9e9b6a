// Kernels and motifs: their parameters, their contracts, the launch.
#include <llvm/Support/SaveAndRestore.h>

#include "compiler/frontend/elaborator.h"
#include "compiler/frontend/entry.h"
#include "contracts/contract.h"
#include "contracts/device.h"
#include "dialect/clusters.h"
#include "dialect/queries.h"

namespace tenon::frontend {

using Kind = Type::Kind;

namespace {

Expr nameExpr(std::string name, const Location& location) {
  return {.kind = Expr::Kind::Name, .location = location, .text = std::move(name)};
}

Expr integerExpr(int64_t value, const Location& location) {
  return {.kind = Expr::Kind::Integer, .location = location, .text = std::to_string(value), .integer = value};
}

// Of a built-in, whatever the user has declared under its name.
Expr callExpr(const char* name, Expr first, Expr second, const Location& location) {
  return {Expr::Kind::Call,
          location,
          "",
          {nameExpr(name, {std::string(kBuiltinPrefix)}), std::move(first), std::move(second)}};
}

void markPromises(ir::OperandOp operand, const Parameter& parameter, const Type* elements) {
  const bool isAboutValues = parameter.isDistinct || parameter.isSorted;
  if (isAboutValues && (!elements->is(Kind::Scalar) || elements->isFloat()))
    fail(Rule::Type, parameter.location, "only integers can be promised to be distinct or sorted, not ", elements);
  for (const auto& [name, holds] : {std::pair{ir::kStableAttr, parameter.isStable},
                                    {ir::kDistinctAttr, parameter.isDistinct},
                                    {ir::kSortedAttr, parameter.isSorted},
                                    {ir::kUnsignedAttr, isAboutValues && !isSigned(elements->element)}}) {
    if (holds) operand->setAttr(name, mlir::UnitAttr::get(operand.getContext()));
  }
}

// Elements of two sizes never share their memory, so such an instance has nothing to prove.
void markOverwritten(const Parameter& parameter, const Value& input, const Value& output) {
  for (const Type* elements : {input.type->inner, output.type->inner}) {
    if (!elements->is(Kind::Scalar))
      fail(Rule::Type, parameter.location, "in_place needs views of elements, not of ", elements);
  }
  if (sizeOf(input.type->inner->element) != sizeOf(output.type->inner->element)) return;
  input.ir.getDefiningOp()->setAttr(ir::kOverwriterAttr,
                                    mlir::StringAttr::get(input.ir.getContext(), parameter.overwriter));
}

mlir::func::FuncOp addFunction(Unit& unit, const std::string& symbol, const Location& location,
                               std::unique_ptr<mlir::Block> body) {
  mlir::OpBuilder ops = mlir::OpBuilder::atBlockEnd(unit.module->getBody());
  const mlir::FunctionType type = ops.getFunctionType(body->getArgumentTypes(), body->back().getOperandTypes());
  auto function = mlir::func::FuncOp::create(ops, ir::toMlir(&unit.context, location), symbol, type);
  function.getBody().push_back(body.release());
  return function;
}

}  // namespace

void Elaborator::bind(const Instance& instance) {
  TypeNames all = instance.types;
  for (const auto& [name, type] : instance.types) {
    if (const std::string base = unit_.program.baseOf(type); !base.empty()) all[name + ".Base"] = base;
  }
  for (const auto& [name, type] : all) declare(name, {}, typeValue(typeNamed(type)));
  for (const auto& [name, value] : instance.tuning) declare(name, {}, builder_.integer(value));
}

// Any other name is a variable in a predicate, so only those that would hide a declaration need a binding.
void Elaborator::declareRequest(const ast::Function& entry) {
  const Program& program = unit_.program;
  isUsers_ = !program.isLibrary(entry.location);
  const auto hide = [&](const std::string& name) {
    if (program.declares(name) && findBinding(name) == nullptr) declare(name, {}, argument(name, types().integer()));
  };
  for (const ast::Field& parameter : entry.parameters) {
    hide(parameter.name);
    if (viewHeadOf(parameter.type) == nullptr) continue;
    for (const Expr& extent : llvm::drop_begin(parameter.type.operands)) {
      if (extent.isName() && program.find<ast::Constant>(extent) == nullptr) hide(extent.text);
    }
  }
}

PredicateScope Elaborator::predicateScope() {
  return {.findContract = [this](const Expr& name) { return unit_.program.find<NamedContract>(name); },
          .findConstant = [this](const Expr& expr) -> std::optional<int64_t> {
            // A tuning value stays a variable, so that a refusal can show it.
            if (expr.isName() && (findBinding(expr.text, expr.location) != nullptr || !findGlobal(expr)))
              return std::nullopt;
            const llvm::SaveAndRestore inContract(isInContract_, true);
            return evalAs(expr, types().integer(), "a constant in a contract").constant;
          },
          .declares = [this](const Expr& name) { return findBinding(name.text, name.location) != nullptr; }};
}

const Type* Elaborator::parameterType(const Expr& type) {
  const Expr* head = viewHeadOf(type);
  const Type* result = evalType(head != nullptr ? head->generics[0] : type);
  if (head == nullptr) {
    if (!result->isData()) fail(Rule::Type, type.location, result, " is a format: only a view can hold it");
    return result;
  }
  if (!result->is(Kind::Scalar) && !result->is(Kind::Format))
    fail(Rule::Type, type.location, "a view cannot hold ", result);
  if (result->storage.isTiled() && type.operands.size() != 3 && type.operands.size() != 4)
    fail(Rule::Type, type.location, result, " is tiled, so its view has two axes, or three for a stack of matrices");
  return types().view(result, static_cast<int>(type.operands.size() - 1));
}

// What a parameter's shape says beyond the dimensions that it declares.
std::vector<Expr> Elaborator::shapePredicates(const std::string& view, const Type* elements,
                                              std::span<const Expr> shape, const std::function<bool(int)>& declares) {
  std::vector<Expr> predicates;
  for (int axis = 0; axis < static_cast<int>(shape.size()); ++axis) {
    if (declares(axis)) continue;
    const Location& location = startOf(shape[axis]);
    Expr extent = callExpr("extent", nameExpr(view, location), integerExpr(axis, location), location);
    predicates.push_back({Expr::Kind::Binary, location, "==", {std::move(extent), shape[axis]}});
  }
  if (const int block = elements->storage.blockValues; block > 1) {
    const Location& location = elements->codec->planes.front().location;
    predicates.push_back(callExpr("multiple_of", shape.back(), integerExpr(block, location), location));
  }
  return predicates;
}

Value Elaborator::argument(const std::string& name, const Type* type) {
  return {type, builder_.create<ir::ArgumentOp>(builder_.typeOf(type), name)};
}

Value Elaborator::variable(const Variable& variable) {
  const Binding* binding = findBinding(variable.name, variable.location);
  if (variable.kind == Variable::Kind::Value) {
    if (binding != nullptr && binding->value.is(Kind::Int)) return binding->value;
    if (binding == nullptr && isDeviceVariable(variable.name)) return argument(variable.name, types().integer());
    fail(Rule::Type, variable.location, "'", variable.name, "' is no dimension, int parameter or tuning value");
  }
  if (binding == nullptr || !binding->value.is(Kind::View))
    fail(Rule::Type, variable.location, "'", variable.name, "' is no view");
  const Value& view = binding->value;
  if (variable.axis >= view.type->count)
    fail(Rule::Type, variable.location, "'", variable.name, "' has no axis ", variable.axis);
  if (variable.kind == Variable::Kind::Stride && variable.axis == view.type->count - 1) return builder_.integer(1);
  // A kernel's contract is stated before its views exist.
  if (!view.ir) return argument(variable.spelling(), types().integer());
  if (variable.kind == Variable::Kind::Alignment) return builder_.alignment(view);
  return variable.kind == Variable::Kind::Extent ? view.extent(variable.axis) : view.stride(variable.axis);
}

void Elaborator::requireContract(const ast::Function& function, const std::vector<Expr>& predicates) {
  mlir::OpBuilder& ops = builder_.ops();
  for (const Predicate& predicate : resolveContract(predicates, predicateScope())) {
    builder_.at(predicate.location);
    llvm::SmallVector<mlir::Value> values;
    for (const Variable& each : predicate.variables) values.push_back(builder_.materialize(variable(each)));
    builder_.create<ir::RequireOp>(ops.getStringAttr(nameOf(Rule::ContractMismatch)), ops.getStringAttr(function.name),
                                   ir::PredicateAttr::get(&unit_.context, predicate), values);
  }
}

void Elaborator::functionBody(const ast::Function& function, const Type* result) {
  function_ = &function;
  resultType_ = result;
  if (result->isData()) bindings_[kResult].value = builder_.at(function.location).zeros(result);
  block(function.body);
  if (!result->is(Kind::Void) && bindings_[kReturned].value.constant != 1) {
    fail(Rule::Type, function.location, function.name, " can reach its end without returning a value");
  }
}

MotifInstance Elaborator::motifSignature(const ast::Function& motif) {
  isUsers_ = !unit_.program.isLibrary(motif.location);
  MotifInstance instance;
  for (const ast::Field& parameter : motif.parameters) {
    const Type* given = given_.contains(parameter.name) ? given_.at(parameter.name) : nullptr;
    const bool takesMotif = parameter.type.isName() && parameter.type.text == "motif" && !findGlobal(parameter.type);
    if (takesMotif && (given == nullptr || !given->is(Kind::Motif)))
      fail(Rule::Type, parameter.location, "'", parameter.name, "' of ", motif.name, " must be a motif");
    const Type* type = takesMotif ? given : parameterType(parameter.type);
    if (given != nullptr && given->isSlice && type == types().view(given->inner, given->count)) type = given;
    instance.parameters.push_back(type);
    if (parameter.access != Access::In && !type->is(Kind::View))
      fail(Rule::Type, parameter.location, "only a view can be written");
    if (parameter.isConstant && !type->is(Kind::Int))
      fail(Rule::Type, parameter.location, "a constant parameter is an int");
  }
  instance.result = motif.result ? parameterType(*motif.result) : types().none();
  return instance;
}

Value Elaborator::addArgument(const Type* type, const Location& location) {
  llvm::SmallVector<mlir::Type> flat;
  builder_.flatten(type, flat, builder_.mode());
  for (const mlir::Type each : flat) entry_->addArgument(each, ir::toMlir(&unit_.context, location));
  mlir::ValueRange arguments = entry_->getArguments().take_back(flat.size());
  return builder_.unflatten(type, arguments);
}

std::vector<std::optional<int64_t>> Elaborator::constantsOf(const Expr& viewType) {
  const llvm::SaveAndRestore asInContract(isInContract_, true);
  std::vector<std::optional<int64_t>> constants;
  for (const Expr& extent : llvm::drop_begin(viewType.operands)) {
    bool isConstant = true;
    ast::forEachName(extent, [&](const std::string& name) {
      const Binding* binding = findBinding(name);
      isConstant = isConstant && (binding == nullptr || binding->value.isType || binding->value.constant);
    });
    constants.emplace_back();
    if (isConstant) checkDead([&] { constants.back() = eval(extent).constant; });
  }
  return constants;
}

void Elaborator::motifBody(const ast::Function& motif, MotifInstance& instance, const std::string& symbol) {
  for (const auto& [parameter, type] : llvm::zip(motif.parameters, instance.parameters)) {
    if (parameter.isConstant) continue;
    Value value = addArgument(type, parameter.location);
    value.isWritable = parameter.access != Access::In;
    declare(parameter.name, parameter.location, std::move(value));
  }
  std::vector<Expr> contract;
  for (const auto& [parameter, type] : llvm::zip(motif.parameters, instance.parameters)) {
    if (!type->is(Kind::View)) continue;
    const Value view = findBinding(parameter.name)->value;
    const std::span<const Expr> shape = std::span(parameter.type.operands).subspan(1);
    llvm::append_range(contract, shapePredicates(parameter.name, type->inner, shape, [&](int axis) {
                         const Expr& extent = shape[axis];
                         const bool isNew =
                             extent.isName() && findBinding(extent.text) == nullptr && !findGlobal(extent);
                         if (isNew) declare(extent.text, extent.location, view.extent(axis));
                         return isNew;
                       }));
  }
  llvm::append_range(contract, motif.contract);
  requireContract(motif, contract);
  for (const auto& [parameter, type] : llvm::zip(motif.parameters, instance.parameters)) {
    if (type->is(Kind::View)) findBinding(parameter.name)->value.fixExtents(constantsOf(parameter.type));
  }
  functionBody(motif, instance.result);

  const Value result = bindings_[kResult].value;
  if (result.type->isSlice) instance.result = result.type;
  instance.constant = result.constant;
  for (int axis = 0; result.is(Kind::View) && axis < result.type->count; ++axis) {
    const Expr& written = motif.result.value().operands[axis + 1];  // NOLINT(bugprone-unchecked-optional-access)
    const Value declared = evalAs(written, types().integer(), "an extent");
    builder_.at(written.location)
        .require(Rule::ContractMismatch, "the returned view has another extent", "extent == declared",
                 {{"extent", result.extent(axis)}, {"declared", declared}});
    instance.extents.push_back(declared.constant);
  }
  llvm::SmallVector<mlir::Value> results;
  builder_.at(motif.location).flatten(result, results);
  builder_.create<mlir::func::ReturnOp>(results);
  instance.size = builder_.opCount() + inlinedOps_;
  instance.arrays = arrays_;
  instance.function = addFunction(unit_, symbol, motif.location, std::move(entry_));
  instance.function.setPrivate();
}

void Elaborator::checkMotif(const ast::Function& motif, const TypeNames& types) {
  unit_.callers = {{&motif, ""}};
  bind({motif.name, types});
  MotifInstance instance = motifSignature(motif);
  motifBody(motif, instance, "checked");
}

Value Elaborator::operand(const Parameter& parameter, bool isAlone) {
  Value view = findBinding(parameter.name)->value;
  const llvm::SaveAndRestore computed(builder_.unchecked, true);
  const llvm::SaveAndRestore asInContract(isInContract_, true);
  for (const Expr& extent : parameter.shape) view.parts.push_back(evalAs(extent, types().integer(), "an extent"));
  builder_.at(parameter.location);
  // A motif may write a part of its `out` view and leave the rest to its caller.
  const bool isOut = parameter.access == Access::Out && (!isAlone || parameter.name == kResultName);
  view.isWritable = parameter.access != Access::In;
  const char* written = isOut ? "out" : "inout";
  const char* access = view.isWritable ? written : "in";
  if (view.type->isTiledView()) {
    if (view.type->count == 3) view.parts.push_back(variable({Variable::Kind::Stride, parameter.name, 0}));
    builder_.tiledOperand(view, access, parameter.name);
    return view;
  }
  llvm::SmallVector<mlir::Value> extents = builder_.unitExtents(view.type->inner, view.parts);
  if (parameter.type == "int") extents[0] = builder_.materialize(builder_.integer(2));
  llvm::SmallVector<mlir::Value> strides;
  for (int axis = 0; axis + 1 < view.type->count; ++axis) {
    view.parts.push_back(variable({Variable::Kind::Stride, parameter.name, axis}));
    builder_.name(view.parts.back(), concat(parameter.name, "_stride", axis));
    strides.push_back(view.parts.back().ir);
  }
  view.ir = builder_.create<ir::OperandOp>(builder_.typeOf(view.type), access, parameter.name, extents, strides);
  return view;
}

void Elaborator::declareOperands(const ast::Function& entry, const Signature& signature) {
  const std::vector<const Type*> written = motifSignature(entry).parameters;
  for (const Dimension& dimension : signature.dimensions) {
    const Location& location = signature.parameters[dimension.parameter].shape[dimension.axis].location;
    builder_.at(location);
    declare(dimension.name, location, argument(dimension.name, types().integer()));
    mlir::Operation* op = bindings_.back().value.ir.getDefiningOp();
    op->setAttr(ir::kDimensionAttr, builder_.ops().getUnitAttr());
    if (llvm::is_contained(signature.specialized, dimension.name))
      op->setAttr(ir::kSpecializedAttr, builder_.ops().getUnitAttr());
  }
  std::vector<Expr> contract;
  for (const auto& [index, parameter] : llvm::enumerate(signature.parameters)) {
    const Type* type = evalType(nameExpr(parameter.type, parameter.location));
    builder_.at(parameter.location);
    if (parameter.shape.empty()) {
      if (type->isAggregate() || type->is(Kind::Vector)) builder_.failType(concat("a launch cannot pass ", type));
      declare(parameter.name, parameter.location, argument(parameter.name, type));
      if (llvm::is_contained(signature.specialized, parameter.name))
        bindings_.back().value.ir.getDefiningOp()->setAttr(ir::kSpecializedAttr, builder_.ops().getUnitAttr());
      continue;
    }
    if (type->is(Kind::Int)) type = types().scalar(Element::U32);
    if (!type->is(Kind::Scalar) && !type->is(Kind::Format)) builder_.failType(concat("a launch cannot pass ", type));
    declare(parameter.name, parameter.location, {types().view(type, static_cast<int>(parameter.shape.size()))});
    llvm::append_range(contract, shapePredicates(parameter.name, type, parameter.shape, [&, at = index](int axis) {
                         return llvm::any_of(signature.dimensions, [&](const Dimension& each) {
                           return each.parameter == static_cast<int>(at) && each.axis == axis;
                         });
                       }));
  }
  for (const Expr& predicate : entry.contract) {
    if (entry.isKernel && clauseOf(unit_.program, predicate).empty()) contract.push_back(predicate);
  }
  requireContract(entry, contract);
  for (const Parameter& parameter : signature.parameters) {
    if (parameter.shape.empty()) continue;
    const auto known = static_cast<size_t>(llvm::range_size(entry_->getOps<ir::OperandOp>()));
    findBinding(parameter.name)->value = operand(parameter, !entry.isKernel);
    const Type* elements = findBinding(parameter.name)->value.type->inner;
    for (const ir::OperandOp plane : llvm::drop_begin(entry_->getOps<ir::OperandOp>(), known))
      markPromises(plane, parameter, elements);
  }
  for (const Parameter& parameter : signature.parameters) {
    if (!parameter.overwriter.empty() && builder_.mode() == Mode::Kernel)
      markOverwritten(parameter, findBinding(parameter.name)->value, findBinding(parameter.overwriter)->value);
  }
  for (const auto& [field, type] : llvm::zip(entry.parameters, written)) {
    if (!type->is(Kind::Vector)) continue;
    Value& value = findBinding(field.name)->value;
    std::vector<Value> elements;
    elements.reserve(type->count);
    for (int i = 0; i < type->count; ++i)
      elements.push_back(builder_.at(field.location).load(value, builder_.integer(i), type->inner));
    value = builder_.pack(elements);
  }
}

mlir::func::FuncOp Elaborator::finishEntry(const std::string& symbol, const Location& location) {
  const Step sizeCheck(*this, location);
  builder_.at(location).create<mlir::func::ReturnOp>();
  return addFunction(unit_, symbol, location, std::move(entry_));
}

void Elaborator::kernel(const ast::Function& entry, const Instance& instance, bool withBody) {
  const Signature signature = signatureOf(unit_.program, entry, instance.tuning);
  bind(instance);
  declareOperands(entry, signature);
  std::array<Value, 4> launch{builder_.integer(1), builder_.integer(1), builder_.integer(1), builder_.integer(32)};
  for (size_t axis = 0; axis < entry.grid.size(); ++axis)
    launch[axis] = evalAs(entry.grid[axis], types().integer(), "a grid's extent");
  if (entry.isKernel) launch[3] = evalAs(entry.threads, types().integer(), "a block's size");
  builder_.at(entry.isKernel ? entry.launch : entry.location);
  const auto sizes = llvm::map_to_vector(launch, [&](const Value& size) { return builder_.materialize(size); });
  const auto launchOp = builder_.create<ir::LaunchOp>(sizes[0], sizes[1], sizes[2], sizes[3]);
  if (entry.cluster) {
    const int64_t blocks = evalConstant(*entry.cluster, "the number of a cluster's blocks", 1, kMaxClusterSize);
    launchOp->setAttr(ir::kClusterAttr, builder_.ops().getI64IntegerAttr(blocks));
  }
  if (entry.producers) addProducers(entry, launchOp, launch[3]);
  if (entry.resident) {
    const int64_t blocks = evalConstant(*entry.resident, "the number of resident blocks", 0, 32);
    if (blocks > 0) launchOp->setAttr(ir::kResidentAttr, builder_.ops().getI64IntegerAttr(blocks));
  }
  if (entry.isKernel &&
      llvm::any_of(entry.contract, [&](const Expr& each) { return clauseOf(unit_.program, each) == "fits_shared"; }))
    launchOp->setAttr(ir::kFitsSharedAttr, builder_.ops().getUnitAttr());

  if (withBody && entry.isKernel) {
    unit_.callers = {{&entry, ""}};
    functionBody(entry, types().none());
  } else if (withBody) {
    runAlone(entry, instance);
  }
  // A motif without generics has its own name as its symbol.
  const mlir::func::FuncOp function = finishEntry(entry.isKernel ? entry.name : "run." + entry.name, entry.location);
  function->setAttr(ir::kInstanceAttr, builder_.ops().getStringAttr(instance.spelling()));
  if (!entry.isKernel) function->setAttr(ir::kAloneAttr, builder_.ops().getUnitAttr());
}

void Elaborator::runAlone(const ast::Function& motif, const Instance& instance) {
  std::vector<Value> arguments;
  arguments.reserve(motif.parameters.size());
  for (const ast::Field& parameter : motif.parameters) arguments.push_back(findBinding(parameter.name)->value);
  Value value = invoke(motifValue(motif, self_), instance, arguments, motif.location);
  if (!motif.result) return;

  const Value result = findBinding(std::string(kResultName))->value;
  const Type* element = result.type->inner;
  const Value isFirst = builder_.binary("==", threadName(nameExpr("thread", motif.location)), builder_.integer(0));
  if (value.is(Kind::Bool)) value = builder_.cast(value, element);
  if (value.is(Kind::Int)) {
    const Value high = builder_.binary("/", value, builder_.integer(int64_t{1} << 32));
    value = builder_.pack({builder_.cast(value, element), builder_.cast(high, element)});
  }
  const auto store = [&] {
    for (int i = 0; i < value.type->count; ++i) {
      builder_.store(result, builder_.integer(i), value.is(Kind::Vector) ? builder_.extract(value, i) : value);
    }
  };
  branch(isFirst, {}, store, [] {});
}

}  // namespace tenon::frontend

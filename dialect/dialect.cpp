// Registers the dialect, and defines its type and its attribute.
#include "dialect/dialect.h"

#include <llvm/ADT/TypeSwitch.h>
#include <mlir/Dialect/Func/Extensions/InlinerExtension.h>
#include <mlir/IR/DialectImplementation.h>
#include <mlir/Transforms/InliningUtils.h>

#include "dialect/dialect.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dialect/types.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialect/attributes.cpp.inc"

namespace tenon::ir {
namespace {

struct AlwaysInline : mlir::DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  using DialectInlinerInterface::isLegalToInline;
  bool isLegalToInline(mlir::Operation*, mlir::Region*, bool, mlir::IRMapping&) const override { return true; }
};

}  // namespace

void TenonDialect::initialize() {
  addTypes<ViewType>();
  addAttributes<PredicateAttr>();
  addOperations<
#define GET_OP_LIST
#include "dialect/ops.cpp.inc"
      >();
  addInterfaces<AlwaysInline>();
}

mlir::DialectRegistry makeRegistry() {
  mlir::DialectRegistry registry;
  registry.insert<TenonDialect, mlir::arith::ArithDialect, mlir::func::FuncDialect, mlir::math::MathDialect,
                  mlir::scf::SCFDialect, mlir::vector::VectorDialect>();
  mlir::func::registerInlinerExtension(registry);
  return registry;
}

mlir::LogicalResult ViewType::verify(llvm::function_ref<mlir::InFlightDiagnostic()> emitError, mlir::Type element,
                                     unsigned rank) {
  const bool isInteger =
      llvm::any_of(std::array{8, 16, 32, 64}, [&](int bits) { return element.isSignlessInteger(bits); });
  if (!isInteger && !mlir::isa<mlir::Float32Type, mlir::Float16Type, mlir::BFloat16Type, mlir::Float8E4M3FNType,
                               mlir::Float8E5M2Type>(element)) {
    return emitError() << element << " is no element type";
  }
  if (rank == 0) return emitError() << "a view has at least one axis";
  return mlir::success();
}

PredicateAttr PredicateAttr::get(mlir::MLIRContext* context, const Predicate& predicate) {
  llvm::SmallVector<mlir::StringAttr> names;
  for (const Variable& variable : predicate.variables) {
    names.push_back(mlir::StringAttr::get(context, variable.spelling()));
  }
  mlir::NamedAttrList constants;
  for (const auto& [name, value] : predicate.constants)
    constants.append(name, mlir::IntegerAttr::get(mlir::IntegerType::get(context, 64), value));
  return get(context, predicate.text, names, predicate.formula, constants.getDictionary(context));
}

mlir::Attribute PredicateAttr::parse(mlir::AsmParser& parser, mlir::Type) {
  const llvm::SMLoc start = parser.getCurrentLocation();
  std::string text;
  std::vector<std::string> names;
  const auto parseName = [&] { return parser.parseString(&names.emplace_back()); };
  if (parser.parseLess() || parser.parseString(&text) || parser.parseComma() ||
      parser.parseCommaSeparatedList(mlir::AsmParser::Delimiter::Square, parseName)) {
    return {};
  }
  std::string formula = text;
  std::map<std::string, int64_t> constants;
  const auto parseConstant = [&] {
    std::string name;
    return mlir::failure(parser.parseString(&name) || parser.parseEqual() || parser.parseInteger(constants[name]));
  };
  if ((!parser.parseOptionalComma() && parser.parseString(&formula)) ||
      (!parser.parseOptionalComma() &&
       parser.parseCommaSeparatedList(mlir::AsmParser::Delimiter::Braces, parseConstant)) ||
      parser.parseGreater()) {
    return {};
  }
  try {
    Predicate predicate = parsePredicate(formula, names);
    if (predicate.variables.size() == names.size()) {
      predicate.text = text;
      predicate.constants = std::move(constants);
      return get(parser.getContext(), predicate);
    }
    parser.emitError(start, "the predicate's variables are not those listed");
  } catch (const Error& error) {
    parser.emitError(start, error.what());
  }
  return {};
}

void PredicateAttr::print(mlir::AsmPrinter& printer) const {
  printer << "<";
  printer.printString(getText());
  printer << ", [";
  llvm::interleaveComma(getVariables(), printer);
  printer << "], ";
  std::vector<std::string> names;
  for (const mlir::StringAttr name : getVariables()) names.push_back(name.str());
  printer.printString(tenon::print(getFormula(), names));
  if (!getConstants().empty()) {
    printer << ", {";
    llvm::interleaveComma(getConstants(), printer, [&](mlir::NamedAttribute constant) {
      printer << constant.getName() << " = " << mlir::cast<mlir::IntegerAttr>(constant.getValue()).getInt();
    });
    printer << "}";
  }
  printer << ">";
}

}  // namespace tenon::ir

// Reads the signature off a kernel's or a motif's declaration.
#include "compiler/frontend/entry.h"

#include <algorithm>
#include <set>

#include "contracts/predicate.h"

namespace tenon {
namespace {

// A vector enters and leaves a launch as a view of its elements.
Parameter parameterOf(const std::string& name, const Location& location, Access access, const Expr& type) {
  Parameter parameter{name, location, access};
  const Expr* element = &type;
  if (const Expr* head = viewHeadOf(type)) {
    element = head->generics.data();
    parameter.shape.assign(type.operands.begin() + 1, type.operands.end());
  } else if (type.kind == Expr::Kind::Name && type.text == "vec" && type.generics.size() == 2) {
    element = type.generics.data();
    parameter.shape = {type.generics[1]};
  }
  const bool isBase = element->kind == Expr::Kind::Member && element->text == "Base" && element->operands[0].isName();
  if ((!element->isName() && !isBase) || element->text == "motif")
    fail(Rule::Type, type.location, "a launch cannot pass ", print(type), " as '", name, "'");
  parameter.type = print(*element);
  return parameter;
}

Parameter resultOf(const ast::Function& motif, const Expr& type) {
  if (viewHeadOf(type) != nullptr) failUsage(motif.name, " returns a view, so it cannot run alone");
  Parameter result = parameterOf(std::string(kResultName), type.location, Access::Out, type);
  if (result.type == "bool") result.type = "u8";
  if (result.shape.empty())
    result.shape.push_back({.kind = Expr::Kind::Integer, .location = type.location, .text = "1", .integer = 1});
  return result;
}

// Makes each `P.Base` among the parameters' types a type parameter, or a plain type where P is one.
void declareBases(const Program& program, Signature& signature) {
  for (Parameter& parameter : signature.parameters) {
    const std::string owner = parameter.type.substr(0, parameter.type.find('.'));
    if (owner == parameter.type || signature.findTypeParameter(parameter.type) != nullptr) continue;
    const TypeParameter* leader = signature.findTypeParameter(owner);
    std::vector<std::string> bases;
    for (const std::string& type :
         leader != nullptr ? leader->choices : std::vector{program.fullName(owner, parameter.location)}) {
      if (bases.emplace_back(program.baseOf(type)).empty())
        fail(Rule::Type, parameter.location, type, " is no format of a layout, so it lacks 'Base'");
    }
    if (leader == nullptr) {
      parameter.type = bases.front();
    } else {
      signature.typeParameters.push_back({parameter.type, parameter.location, std::move(bases), owner});
    }
  }
}

Parameter& viewNamed(Signature& signature, const Expr& name) {
  const auto found = std::ranges::find(signature.parameters, name.text, &Parameter::name);
  if (!name.isName() || found == signature.parameters.end() || found->shape.empty())
    fail(Rule::Type, name.location, "'", print(name), "' is no view of ", signature.name);
  return *found;
}

void notePromise(const Expr& predicate, Signature& signature) {
  if (predicate.operands.size() != 2 || !predicate.operands[1].isName())
    fail(Rule::Type, predicate.location, predicate.callee(), " takes the name of one operand");
  const Expr& view = predicate.operands[1];
  const auto found = std::ranges::find(signature.parameters, view.text, &Parameter::name);
  if (found == signature.parameters.end() || found->access != Access::In || found->shape.size() != 1)
    fail(Rule::Type, view.location, predicate.callee(), " needs a read-only view with one axis, and '", view.text,
         "' is none");
  (predicate.callee() == "sorted" ? found->isSorted : found->isDistinct) = true;
}

void noteInPlace(const Expr& predicate, Signature& signature) {
  if (predicate.operands.size() != 3)
    fail(Rule::Type, predicate.location, "in_place takes an output, and the input whose memory it may have");
  const Parameter& output = viewNamed(signature, predicate.operands[1]);
  Parameter& input = viewNamed(signature, predicate.operands[2]);
  if (output.access != Access::Out || input.access != Access::In || output.shape.size() != input.shape.size())
    fail(Rule::Type, predicate.location, "in_place needs an 'out' view, and then a read-only one with as many axes");
  if (!input.overwriter.empty())
    fail(Rule::Type, predicate.location, "'", input.overwriter, "' may already have the memory of '", input.name, "'");
  input.overwriter = output.name;
}

void noteClauses(const Program& program, const ast::Function& entry, Signature& signature) {
  for (const Expr& predicate : entry.contract) {
    const std::string_view clause = clauseOf(program, predicate);
    if (clause == "distinct" || clause == "sorted") notePromise(predicate, signature);
    if (clause == "in_place") noteInPlace(predicate, signature);
    if (clause == "fits_shared" && predicate.operands.size() != 1)
      fail(Rule::Type, predicate.location, "fits_shared takes no arguments: the compiler adds up the shared arrays");
  }
}

class Names {
 public:
  void add(const std::string& name, const Location& location) {
    if (name == "arch" || !names_.insert(name).second) fail(Rule::Type, location, "'", name, "' is already declared");
  }
  bool contains(const std::string& name) const { return name == "arch" || names_.contains(name); }

 private:
  std::set<std::string> names_;
};

}  // namespace

const Expr* viewHeadOf(const Expr& type) {
  const Expr& head = type.kind == Expr::Kind::Index ? type.operands[0] : type;
  if (head.kind != Expr::Kind::Name || head.text != "view") return nullptr;
  if (&head == &type || head.generics.size() != 1) fail(Rule::Type, type.location, "a view's type is view<E>[extents]");
  if (type.operands.size() > kMaxRank + 1) fail(Rule::Type, type.location, "a view has at most ", kMaxRank, " axes");
  return &head;
}

std::vector<TypeParameter> typeParametersOf(const Program& program, const ast::Function& function) {
  std::vector<TypeParameter> parameters;
  for (const ast::TypeSet& set : function.typeParameters) {
    if (!set.isConstant()) parameters.push_back({set.name, set.location, program.expand(set.members)});
  }
  return parameters;
}

std::string_view clauseOf(const Program& program, const Expr& predicate) {
  const std::string_view name = predicate.callee();
  const bool isBuiltIn =
      std::ranges::count(kClauses, name) > 0 && program.find<NamedContract>(predicate.operands[0]) == nullptr;
  return isBuiltIn ? name : "";
}

Signature signatureOf(const Program& program, const ast::Function& entry, const Values& constants) {
  Signature signature{entry.name, entry.location, typeParametersOf(program, entry)};
  signature.tunings = entry.tunings;
  const auto addConstant = [&](const std::string& name, const Location& location) {
    if (entry.isKernel)
      fail(Rule::Type, location, "a kernel's constants are its tuning values; declare '", name, "' with 'tune'");
    if (!constants.contains(name)) failUsage(entry.name, " needs a value for its constant parameter ", name);
    signature.tunings.push_back({location, {name}, {{constants.at(name)}}});
  };
  for (const ast::TypeSet& set : entry.typeParameters) {
    if (set.isConstant()) addConstant(set.name, set.location);
  }
  for (const ast::Field& field : entry.parameters) {
    if (field.isConstant) {
      addConstant(field.name, field.location);
    } else {
      signature.parameters.push_back(parameterOf(field.name, field.location, field.access, field.type));
      signature.parameters.back().isStable = field.isStable;
    }
  }
  if (entry.isKernel) noteClauses(program, entry, signature);
  if (entry.result) signature.parameters.push_back(resultOf(entry, *entry.result));
  if (signature.parameters.size() > kMaxParameters) {
    fail(Rule::Type, entry.location, "a kernel has at most ", kMaxParameters, " parameters");
  }
  declareBases(program, signature);

  Names names;
  for (const TypeParameter& parameter : signature.typeParameters) names.add(parameter.name, parameter.location);
  for (const Parameter& parameter : signature.parameters) names.add(parameter.name, parameter.location);
  for (const Tuning& tuning : signature.tunings) {
    for (const std::string& name : tuning.names) names.add(name, tuning.location);
  }
  for (size_t index = 0; index < signature.parameters.size(); ++index) {
    const std::vector<Expr>& shape = signature.parameters[index].shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const std::string& name = shape[axis].text;
      if (!shape[axis].isName() || names.contains(name) || program.find<ast::Constant>(shape[axis]) != nullptr)
        continue;
      names.add(name, shape[axis].location);
      signature.dimensions.push_back({name, static_cast<int>(index), static_cast<int>(axis)});
      if (!entry.isKernel) signature.specialized.push_back(name);
    }
  }
  for (const Expr& name : entry.specialized) {
    const auto isInt = [&](const Parameter& each) {
      return each.name == name.text && each.shape.empty() && each.type == "int";
    };
    if (!signature.hasDimension(name.text) && std::ranges::none_of(signature.parameters, isInt))
      fail(Rule::Type, name.location, "'", name.text, "' is neither a dimension nor an int parameter of ", entry.name);
    signature.specialized.push_back(name.text);
  }
  return signature;
}

}  // namespace tenon

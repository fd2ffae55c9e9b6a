// Loads an op, and matches a request's types to those that its kernels list.
#include "api/served_op.h"

#include <strings.h>

#include "api/typed_op.h"
#include "dispatcher/invariance.h"

namespace tenon::api {
namespace {

std::unique_ptr<LoadedOp> load(Sources& sources, RouteTable table, bool isBatchInvariant,
                               const CacheFolder* contracts) {
  return blaming(TENON_BAD_SOURCE, sources, [&] {
    auto loaded = std::make_unique<LoadedOp>(sources, std::move(table), Values(), contracts);
    if (!isBatchInvariant || !loaded->op().knowsDimension(loaded->table().tokens())) return loaded;
    return std::make_unique<LoadedOp>(sources, batchInvariant(loaded->table()), Values(), contracts);
  });
}

// Negative if it is not there. An exact match comes first.
int indexOf(const std::vector<std::string>& types, const char* wanted) {
  if (wanted == nullptr) return -1;
  auto found = std::ranges::find(types, std::string_view(wanted));
  if (found == types.end())
    found = std::ranges::find_if(types, [&](const std::string& type) { return strcasecmp(type.c_str(), wanted) == 0; });
  return found == types.end() ? -1 : static_cast<int>(found - types.begin());
}

}  // namespace

ServedOp::ServedOp(Environment& environment, std::unique_ptr<Sources> sources, RouteTable table, bool isBatchInvariant)
    : environment_(environment),
      sources_(std::move(sources)),
      loaded_(load(*sources_, std::move(table), isBatchInvariant, environment.contracts())),
      jit_(*loaded_, environment.gpu(), &environment.cache(), environment.absentArch()) {
  for (const Parameter& parameter : op().interface().parameters) choices_.push_back(listChoices(op(), parameter.name));
}

ServedOp::~ServedOp() = default;

TypeNames ServedOp::typesOf(const TensorList& tensors) const {
  TypeNames types;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Parameter& parameter = op().interface().parameters[i];
    if (const int index = indexOf(choices_[i], typeOf(tensors[i], parameter)); index >= 0)
      types[parameter.name] = choices_[i][index];
  }
  return types;
}

TypedOp& ServedOp::typedFor(const TensorList& tensors) {
  const std::vector<Parameter>& parameters = op().interface().parameters;
  expectCount(op().name(), parameters, tensors.size());
  std::vector<int> indices;
  std::vector<Failure> failures;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Parameter& parameter = parameters[i];
    if (indices.emplace_back(indexOf(choices_[i], typeOf(tensors[i], parameter))) >= 0) continue;
    failures.push_back({{concat(parameter.name, " in {", join(choices_[i]), "}"), parameter.location, op().name()},
                        {{parameter.name, describeType(tensors[i])}}});
  }
  if (!failures.empty()) refuse(op().name(), std::move(failures));

  const std::scoped_lock lock(mutex_);
  std::unique_ptr<TypedOp>& typed = typed_[indices];
  if (!typed)
    typed = blaming(TENON_BAD_SOURCE, sources(),
                    [&] { return std::make_unique<TypedOp>(*this, op().completeTypes(typesOf(tensors))); });
  return *typed;
}

std::optional<Storage> ServedOp::storageOf(const char* type) const {
  const Program& program = loaded_->program();
  const std::vector<std::string> known = program.typeNames();
  const int index = indexOf(known, type);
  if (index < 0) return std::nullopt;
  return blaming(TENON_BAD_SOURCE, sources(), [&] { return program.storageOf(known[index]); });
}

}  // namespace tenon::api

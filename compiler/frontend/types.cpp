// Makes and names types.
#include "compiler/frontend/types.h"

namespace tenon::frontend {

using Kind = Type::Kind;

const Type* Types::find(const std::string& name) const {
  const auto found = types_.find(name);
  return found == types_.end() ? nullptr : &found->second;
}

const Type* Types::intern(Type type) {
  const auto [entry, isNew] = types_.try_emplace(type.name);
  if (isNew) entry->second = std::move(type);
  return &entry->second;
}

const Type* Types::scalar(Element element) {
  return intern(
      {.kind = Kind::Scalar, .name = std::string(nameOf(element)), .element = element, .storage = {sizeOf(element)}});
}

const Type* Types::vector(Element element, int count) {
  const Type* inner = scalar(element);
  return intern({Kind::Vector, "vec<" + inner->name + ", " + std::to_string(count) + ">", element, count, inner});
}

const Type* Types::format(const std::string& name, const ast::Codec& codec, Storage storage) {
  Type type{.kind = Kind::Format,
            .name = name,
            .element = codec.planes.front().unit,
            .codec = &codec,
            .storage = std::move(storage)};
  for (const ast::Plane& plane : codec.planes) {
    if (codec.isTiled) type.fields.emplace_back(plane.name, view(scalar(plane.unit), 2));
  }
  return intern(std::move(type));
}

const Type* Types::view(const Type* elements, int rank, bool isSlice) {
  std::string name = "view<" + elements->name + ">[" + (isSlice ? ".." : "_");
  for (int axis = 1; axis < rank; ++axis) name += isSlice ? ", .." : ", _";
  return intern({.kind = Kind::View,
                 .name = name + "]",
                 .element = elements->element,
                 .count = rank,
                 .inner = elements,
                 .isSlice = isSlice});
}

const Type* Types::array(const Type* elements, int count) {
  std::string name = elements->name;
  if (elements->is(Kind::Array)) {
    name.insert(name.rfind('[') + 1, std::to_string(count) + ", ");
  } else {
    name += "[" + std::to_string(count) + "]";
  }
  return intern(
      {.kind = Kind::Array, .name = name, .count = count, .inner = elements, .registers = count * elements->registers});
}

const Type* Types::tile(Element element, int rows, int columns) {
  const int count = (rows == 1 ? 1 : 2) * (columns == 1 ? 1 : columns / 4);
  return intern({.kind = Kind::Tile,
                 .name = concat("tile<", nameOf(element), ", ", rows, ", ", columns, ">"),
                 .element = element,
                 .count = count,
                 .inner = vector(element, count),
                 .shape = {rows, columns}});
}

const Type* Types::transposed(const Type* view) {
  return intern({.kind = Kind::Transposed, .name = "a transposed " + view->name, .inner = view});
}

const Type* Types::pipeline(const Type* elements, std::vector<int> shape) {
  return intern({.kind = Kind::Pipeline,
                 .name = concat("a pipeline of ", elements->name, "[", join(shape), "]"),
                 .element = elements->element,
                 .count = static_cast<int>(shape.size()) + 1,
                 .inner = elements,
                 .shape = std::move(shape)});
}

const Type* Types::record(std::string name, std::vector<std::pair<std::string, const Type*>> fields,
                          std::vector<Bound> bounds) {
  int registers = 0;
  for (const auto& field : fields) registers += field.second->registers;
  return intern({.kind = Kind::Struct,
                 .name = std::move(name),
                 .fields = std::move(fields),
                 .registers = registers,
                 .bounds = std::move(bounds)});
}

const Type* Types::motif(const std::string& name, const ast::Function* declaration, const Type* self,
                         std::vector<Bound> bounds) {
  Type type{.kind = Kind::Motif, .name = name, .inner = self, .motif = declaration};
  std::string key = concat(name, " ", static_cast<const void*>(declaration), " ", self != nullptr ? self->name : "");
  for (const Bound& each : bounds) {
    key += concat(";", each.name, " ", static_cast<int>(each.kind), " ", each.type->name, " ", each.constant);
    for (const std::optional<int64_t>& extent : each.extents) key += extent ? concat(" ", *extent) : " _";
    if (each.kind != Bound::Kind::Value && each.kind != Bound::Kind::Writable) continue;
    type.fields.emplace_back(each.name, each.type);
    type.registers += each.type->registers;
  }
  const Type*& known = motifs_[key];
  if (known != nullptr) return known;
  type.bounds = std::move(bounds);
  type.name = "motif " + name;
  if (types_.contains(type.name)) type.name += concat("#", motifs_.size());
  return known = intern(std::move(type));
}

}  // namespace tenon::frontend

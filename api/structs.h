// Reads and writes the caller's structs, which may come from the header of a later version.
//
// Every struct still has its first size. Once one grows, a smaller `size` must be read here as zeros for what it lacks.
#pragma once

#include <algorithm>
#include <cstring>

#include "api/problem.h"

namespace tenon::api {

// Anything larger is a `size` that nobody set.
inline constexpr size_t kMaxStructBytes = 1024;

template <class Pointee>
Pointee& required(Pointee* pointer, const char* name) {
  if (pointer == nullptr) invalid("'", name, "' is null");
  return *pointer;
}

template <class Struct>
void checkSize(const Struct& given, const char* type) {
  if (given.size < sizeof given || given.size > kMaxStructBytes || given.size % alignof(Struct) != 0)
    invalid("a ", type, " has a size of ", given.size, "; set it to sizeof(", type, ")");
}

// Fields that this version does not know must be zero, since it would ignore what they ask for.
template <class Struct>
void checkReadable(const Struct& given, const char* type) {
  if (given.size == sizeof given) [[likely]]
    return;
  checkSize(given, type);
  const auto* bytes = reinterpret_cast<const char*>(&given);
  if (std::any_of(bytes + sizeof given, bytes + given.size, [](char byte) { return byte != 0; }))
    invalid("a ", type, " sets a field that Tenon ", tenon_version(), " does not have");
}

// Null gives the defaults.
template <class Options>
Options readOptions(const Options* given, const char* type, uint64_t knownFlags) {
  if (given == nullptr) return {};
  checkReadable(*given, type);
  if (const uint64_t unknown = given->flags & ~knownFlags; unknown != 0)
    invalid("a ", type, " has the flags ", unknown, ", which Tenon ", tenon_version(), " does not know");
  return *given;
}

// Fields that this version does not know become zero.
template <class Struct>
void writeStruct(Struct& target, Struct value, const char* type) {
  checkSize(target, type);
  value.size = target.size;
  std::memset(&target, 0, value.size);
  target = value;
}

}  // namespace tenon::api

// What a kernel takes, as far as that is the same for all of its instances.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "contracts/expr.h"

namespace tenon {

inline constexpr int kMaxRank = 8;
inline constexpr int kMaxParameters = 32;
inline constexpr int64_t kMaxExtent = INT32_MAX;

enum class Access : uint8_t { In, Out, InOut };

// How a type lies in memory: `blockValues` values take `blockUnits` units. Strides count units.
struct Storage {
  int unitBytes = 1;
  int blockValues = 1;
  int blockUnits = 1;
};

struct TypeParameter {
  std::string name;
  Location location;
  std::vector<std::string> choices;
};

struct Parameter {
  std::string name;
  Location location;
  Access access = Access::In;
  std::string type = {};         // a type or a type parameter; of a view, that of its elements
  std::vector<Expr> shape = {};  // empty for a scalar
};

// A dimension is the extent of the first axis on which its name stands alone.
struct Dimension {
  std::string name;
  int parameter = 0;
  int axis = 0;
};

// Tuning values that vary together: each row has one value per name.
struct Tuning {
  Location location;
  std::vector<std::string> names;
  std::vector<std::vector<int64_t>> rows;
};

using Values = std::map<std::string, int64_t>;
using TypeNames = std::map<std::string, std::string>;

struct Signature {
  std::string name;
  Location location;
  std::vector<TypeParameter> typeParameters = {};
  std::vector<Parameter> parameters = {};
  std::vector<Dimension> dimensions = {};
  std::vector<std::string> specialized = {};
  std::vector<Tuning> tunings = {};

  const Parameter* findParameter(std::string_view wanted) const;
  const TypeParameter* findTypeParameter(std::string_view wanted) const;
  bool hasDimension(std::string_view wanted) const;
  bool hasTuning(std::string_view wanted) const;

  // Every listed tuning that agrees with `fixed`, the default first.
  std::vector<Values> listTunings(const Values& fixed = {}) const;
  // Every choice of the type parameters, the default first.
  std::vector<TypeNames> listTypes() const;
};

// How many combinations of tunings, or of types, a kernel may list.
inline constexpr size_t kMaxCombinations = 4096;

// A kernel with its types and tuning values chosen.
struct Instance {
  std::string kernel;
  TypeNames types = {};
  Values tuning = {};

  // `mat_vec<E=f16, WARPS=4>`
  std::string spelling() const;
};

}  // namespace tenon

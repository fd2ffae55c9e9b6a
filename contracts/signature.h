// What a kernel takes, as far as that is the same for all of its instances.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "contracts/expr.h"

namespace tenon {

inline constexpr int kMaxRank = 8;
inline constexpr int kMaxParameters = 32;
inline constexpr int64_t kMaxExtent = INT32_MAX;

enum class Access : uint8_t { In, Out, InOut };

// A tiled matrix starts on a multiple of kMatrixAlignment bytes, and each plane a multiple of kPlaneAlignment after it.
inline constexpr int kMatrixAlignment = 16;
inline constexpr int kPlaneAlignment = 256;

// One plane of a tiled format: each tile of `rows` by `values` takes `units` units. Tiles lie in row-major order.
struct Tiling {
  std::string name;
  int unitBytes = 1;
  int units = 1;
  int rows = kMaxExtent;  // the default is one tile for the whole matrix
  int values = kMaxExtent;

  // The plane's extents, in a matrix of `n` rows of `k` values.
  int64_t rowsOf(int64_t n) const { return (n + rows - 1) / rows; }
  int64_t rowUnitsOf(int64_t k) const { return (k + values - 1) / values * units; }
};

// How a type lies in memory: `blockValues` values take `blockUnits` units. Strides count units.
// A tiled format is a dense matrix of `planes` instead. Its rows are whole blocks too; its units are the first plane's.
struct Storage {
  int unitBytes = 1;
  int blockValues = 1;
  int blockUnits = 1;
  std::vector<Tiling> planes = {};
  std::string base = {};  // the type that a layout is made of

  bool isTiled() const { return !planes.empty(); }
  // In bytes, for extents from 0 to kMaxExtent; none past 63 bits.
  std::optional<int64_t> offsetOf(size_t plane, int64_t n, int64_t k) const;
  std::optional<int64_t> sizeOf(int64_t n, int64_t k) const { return offsetOf(planes.size(), n, k); }
};

// `P.Base` as an operand's type is a type parameter of that name, whose choices go in step with those of P.
struct TypeParameter {
  std::string name;
  Location location;
  std::vector<std::string> choices;
  std::string leader = {};
};

struct Parameter {
  std::string name;
  Location location;
  Access access = Access::In;
  std::string type = {};         // a type or a type parameter; of a view, that of its elements
  std::vector<Expr> shape = {};  // empty for a scalar
  bool isStable = false;         // earlier work in the stream does not write it
  // The caller's promises about its values.
  bool isDistinct = false;
  bool isSorted = false;
  std::string overwriter = {};  // an output that may have this input's memory
  // What stands for it in a request that leaves it out: a scalar's value, or for a view 0, the length of its first
  // axis.
  std::optional<double> fallback = {};

  // What one kernel asks of its caller, the whole op does.
  void addDuties(const Parameter& other) {
    isStable = isStable || other.isStable;
    isDistinct = isDistinct || other.isDistinct;
    isSorted = isSorted || other.isSorted;
  }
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
  // Where `types` has only one of `P` and `P.Base`, adds the other.
  void tieTypes(TypeNames& types) const;
  // The type that goes with the one that `types` has for the leader of `follower`; null if that is not listed.
  const std::string* tiedType(const TypeParameter& follower, const TypeNames& types) const;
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

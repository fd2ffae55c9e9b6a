// A contract in terms of a request: the form in which the dispatcher checks it and explains a refusal.
#pragma once

#include <array>
#include <functional>
#include <variant>

#include "contracts/device.h"
#include "contracts/predicate.h"
#include "contracts/signature.h"

namespace tenon {

inline constexpr int kMaxThreads = 1024;
// The most blocks of a cluster that every GPU with clusters can hold.
inline constexpr int kMaxClusterSize = 8;

// A predicate as its author wrote it.
struct Stated {
  std::string text;
  Location location;
  std::string owner = {};            // the kernel or motif whose contract has it
  std::vector<Location> calls = {};  // from the motif out to the kernel
  Rule rule = Rule::ContractMismatch;
};

// A predicate that a request breaks, with the values that break it. A type is given by its name.
struct Failure {
  Stated predicate;
  std::vector<std::pair<std::string, std::variant<int64_t, std::string>>> values = {};

  // `K = 90, T = 9`
  std::string describeValues() const;
};

struct Clause {
  Stated predicate;
  Term holds = 0;
  std::vector<std::pair<std::string, Term>> values = {};
};

// The value of a variable, by its spelling; none if it is not known.
using Lookup = std::function<std::optional<int64_t>(const std::string&)>;

struct Contract {
  Terms terms;
  std::vector<std::string> symbols;  // their spellings, by number
  std::vector<Clause> clauses;

  Term symbol(const std::string& spelling);
  void add(const Predicate& predicate, const std::string& owner);

  std::vector<std::optional<int64_t>> evaluate(const Lookup& lookup) const;
  // The clauses that are false or undefined. Those that need an unknown value are passed over.
  std::vector<Failure> explain(const Lookup& lookup) const;
};

// All that must hold to launch an instance: its own predicates, those of its motifs that depend on shapes alone, and
// the launch limits.
struct KernelContract : Contract {
  std::array<Term, 3> grid{};

  void limitLaunch(const Stated& launch, Term threads);
  void limitCluster(const Stated& launch, int64_t blocks);
  // Adds `bytes`, a multiple of 16, to the block's shared memory. The limit is a predicate with the rule of `array`.
  void limitShared(const Stated& array, Term bytes);
  // A `wgmma` with that many sums in each thread, in a kernel that asks for `resident` blocks of `threads`.
  void limitRegisters(const Stated& product, int64_t sums, Term threads, int64_t resident);

 private:
  Term sharedBytes_ = terms.constant(0);
};

// Where a dispatcher gets its kernels from.
class Catalog {
 public:
  virtual ~Catalog() = default;

  // What the other functions call the kernel that a route file names at `place`.
  virtual std::string nameOf(const std::string& kernel, const Location& place) = 0;
  // `constants` are the values of a motif's constant parameters.
  virtual Signature signatureOf(const std::string& kernel, const Values& constants) = 0;
  virtual KernelContract contractOf(const Instance& instance) = 0;
  // Only the kernel's own predicates and its grid, which take far less work to find.
  virtual KernelContract headerOf(const Instance& instance) = 0;
  virtual PredicateScope scopeOf(const Instance& instance) = 0;
  virtual std::optional<Storage> storageOf(const std::string& type) = 0;
  // The types that a list of types and sets of types names.
  virtual std::vector<std::string> expand(const std::vector<Expr>& types) = 0;
};

}  // namespace tenon

// An op: a route table, checked against its kernels' signatures.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "contracts/contract.h"
#include "dispatcher/chain.h"
#include "dispatcher/request.h"

namespace tenon {

class Op {
 public:
  // `tuning` overrides the routes' own. A route whose kernel lacks one of its tuning names, or does not list its value,
  // is never taken.
  Op(RouteTable table, Catalog& catalog, Values tuning = {});
  Op(const Op&) = delete;
  ~Op();

  const std::string& name() const { return table_.op.text; }
  const RouteTable& table() const { return table_; }
  Catalog& catalog() const { return catalog_; }
  // Threads that share the op hold this while they use the catalog.
  std::mutex& catalogMutex() const { return catalogMutex_; }

  // That of the first route of one step, or else of the first route. The others have the same operands and dimensions,
  // perhaps in another order.
  const Signature& interface() const { return chains_[lead_].signature; }
  // `route` is one of the table's.
  const Chain& chainOf(const Route& route) const { return chains_[chainIndices_.at(&route - table_.routes.data())]; }
  const Signature& signatureOf(const Route& route) const { return chainOf(route).signature; }
  // One for each sequence of steps that some route has.
  const std::vector<Chain>& chains() const { return chains_; }
  // Of the kernels of all steps, without those of the ops that it calls.
  const std::map<std::string, Signature>& signatures() const { return signatures_; }
  // Whether the name is a dimension, or stands for two that are merged.
  bool knowsDimension(const std::string& name) const {
    return interface().hasDimension(name) || table_.merge.name.text == name;
  }
  // Whether kernels see its first two axes as one.
  bool isMerged(const Parameter& operand) const;
  Batching batchingOf(const std::string& operand) const;
  bool hasTuning(const std::string& name) const;
  bool hasTypeParameter(const std::string& name) const { return firstTypes_.contains(name); }
  // Each type parameter, with the first type that a kernel lists for it.
  const TypeNames& firstTypes() const { return firstTypes_; }
  // The tunings that a route's main kernel may take, the default first.
  std::vector<Values> tuningsOf(const Route& route) const;
  // Those of all its steps, for one of them.
  std::vector<Values> tuneSteps(const Route& route, const Values& tuning) const;

  // A type for every parameter and type parameter. Each comes from `given`, else from `preferred`, else from the
  // first one listed; one that shares a type parameter with another follows it.
  TypeNames completeTypes(const TypeNames& given, const TypeNames& preferred = {}) const;

  // Where a request has a parameter, a dimension, or a variable such as `stride(x, 0)`.
  std::optional<int> slotOf(const std::string& spelling) const;

 private:
  struct Callee;

  const Signature& load(const Located& kernel);
  Chain::Link linkOf(const Step& step);
  void linkRoutes();
  void applyDeclaration();
  void settleInPlace();
  void addTypeParameters(const Chain& chain);
  void checkTuning(const Route& route) const;
  void checkBatch() const;
  void checkMerge() const;
  Values fixedTuning(const Route& route) const;
  void checkSameInterface(const Signature& other, const Location& location) const;
  void expandTypes(Condition& condition);
  void bindTypes(TypeNames& types) const;

  RouteTable table_;
  Catalog& catalog_;
  mutable std::mutex catalogMutex_;
  Values tuning_;
  std::map<std::string, Signature> signatures_;
  std::map<const RouteTable*, std::unique_ptr<Callee>> callees_;
  std::vector<Chain> chains_;
  std::vector<size_t> chainIndices_;  // by route
  size_t lead_ = 0;
  TypeNames firstTypes_;
  std::map<std::string, int> slots_;
};

}  // namespace tenon

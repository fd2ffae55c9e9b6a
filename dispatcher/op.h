// An op: a route table, checked against its kernels' signatures.
#pragma once

#include <map>
#include <optional>

#include "contracts/contract.h"
#include "dispatcher/routes.h"

namespace tenon {

class Op {
 public:
  // `tuning` overrides the routes' own. A route whose kernel lacks one of its tuning names, or does not list its value,
  // is never taken.
  Op(RouteTable table, Catalog& catalog, Values tuning = {});

  const std::string& name() const { return table_.op.text; }
  const RouteTable& table() const { return table_; }
  Catalog& catalog() const { return catalog_; }

  // That of the first route's kernel. The others have the same operands and dimensions, perhaps in another order.
  const Signature& interface() const { return signatureOf(table_.routes.front()); }
  const Signature& signatureOf(const Route& route) const { return signatures_.at(route.kernel.text); }
  const std::map<std::string, Signature>& signatures() const { return signatures_; }
  bool hasTuning(const std::string& name) const;
  bool hasTypeParameter(const std::string& name) const;
  // The tunings that a route may take, the default first.
  std::vector<Values> tuningsOf(const Route& route) const;

  // A type for every parameter and type parameter. Each comes from `given`, else from `preferred`, else from the
  // first one listed; one that shares a type parameter with another follows it.
  TypeNames completeTypes(const TypeNames& given, const TypeNames& preferred = {}) const;

  // Where a request has a parameter, a dimension, or a variable such as `stride(x, 0)`.
  std::optional<int> slotOf(const std::string& spelling) const;

 private:
  void checkRoute(Route& route);
  void checkSameInterface(const Signature& other, const Location& location) const;
  void expandTypes(Condition& condition);
  void bindTypes(TypeNames& types) const;

  RouteTable table_;
  Catalog& catalog_;
  Values tuning_;
  std::map<std::string, Signature> signatures_;
  std::map<std::string, int> slots_;
};

}  // namespace tenon

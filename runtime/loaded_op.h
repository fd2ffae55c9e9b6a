// An op with its sources parsed and a compiler for them.
#pragma once

#include "dispatcher/op.h"
#include "runtime/contract_cache.h"

namespace tenon {

std::vector<std::string> listBuiltinOps(const Sources& sources);
// The route file of a built-in op. If there is none, the error lists the user's `own` ops too.
std::string findBuiltinOp(const Sources& sources, const std::string& name, const std::vector<std::string>& own = {});

// One route, to a kernel or a motif of a file. Without an `entry`, the file's only kernel, or else its only motif.
RouteTable routeTo(Sources& sources, const std::string& path, std::string entry);

// `table`, with these files among its sources.
RouteTable withSources(RouteTable table, const std::vector<std::string>& paths);

// The op's declaration among the table's sources; null if they have none.
const ast::Op* findDeclaration(const Program& program, const RouteTable& table);

struct SourceHashes {
  std::string ofTexts;
  std::string withPaths;
};

class LoadedOp {
 public:
  // `sources` and the folder of `contracts` must outlive it. `tuning` is as for `Op`.
  LoadedOp(Sources& sources, RouteTable table, Values tuning = {}, const CacheFolder* contracts = nullptr);

  const Op& op() const { return op_; }
  // As it was given, with what the op's declaration adds.
  const RouteTable& table() const { return table_; }
  const Program& program() const { return program_; }
  Compiler& compiler() { return compiler_; }
  // Stands for the text of the program, and for which files are the library's, wherever they lie. Routes are no part of
  // it.
  const std::string& sourceHash() const { return hashes_.ofTexts; }

 private:
  Program program_;
  SourceHashes hashes_;
  RouteTable table_;
  CachingCompiler compiler_;
  Op op_;
};

}  // namespace tenon

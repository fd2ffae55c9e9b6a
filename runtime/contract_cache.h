// Contracts on disk, since working one out takes the front end tens of milliseconds.
#pragma once

#include "compiler/compiler.h"
#include "store/cache_folder.h"

namespace tenon {

CacheFolder contractFolderUnder(const std::filesystem::path& root);

// A compiler that asks the folder first. One that is damaged, full or read-only only causes misses.
class CachingCompiler : public Compiler {
 public:
  // `programHash` stands for the program's texts and paths. Without a folder nothing is cached.
  CachingCompiler(const Program& program, std::string programHash, const CacheFolder* folder)
      : Compiler(program), programHash_(std::move(programHash)), folder_(folder) {}

  KernelContract contractOf(const Instance& instance) override;
  KernelContract headerOf(const Instance& instance) override;

 private:
  KernelContract cached(const std::string& key, const std::function<KernelContract()>& workOut) const;

  std::string programHash_;
  const CacheFolder* folder_;
};

}  // namespace tenon

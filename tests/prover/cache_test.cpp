// The folder of proofs: what one run leaves for the next, and what the next must not believe.
#include "prover/smt/cache.h"

#include <fstream>

#include <catch2/catch.hpp>
#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>

namespace tenon {
namespace {

namespace fs = std::filesystem;

const Digest kProver = Hasher("this prover").finish();

Digest keyOf(int64_t number) { return Hasher("test").add(number).finish(); }
ProofCache::Record recordOf(int64_t number) { return {number, 1, 2, 3}; }

class Folder {
 public:
  Folder() {
    llvm::SmallString<256> made;
    REQUIRE_FALSE(llvm::sys::fs::createUniqueDirectory("tenon-proofs", made));
    root_ = made.c_str();
    path = root_ / "100% of them";
  }
  Folder(const Folder&) = delete;
  ~Folder() { fs::remove_all(root_); }

  // A run that proves one thing.
  void leave(int64_t number, const Digest& prover = kProver, bool lasting = true) const {
    ProofCache cache;
    cache.open(path, prover);
    cache.add(keyOf(number), recordOf(number), lasting);
    cache.save();
  }

  std::optional<ProofCache::Record> recall(int64_t number) const {
    ProofCache cache;
    cache.open(path, kProver);
    return cache.find(keyOf(number));
  }

  std::vector<fs::path> files() const { return {fs::directory_iterator(path / "proofs"), fs::directory_iterator()}; }

  fs::path path;

 private:
  fs::path root_;
};

std::string contentsOf(const fs::path& file) {
  std::ifstream in(file, std::ios::binary);
  return {std::istreambuf_iterator(in), {}};
}

void overwrite(const fs::path& file, const std::string& bytes) { std::ofstream(file, std::ios::binary) << bytes; }

TEST_CASE_METHOD(Folder, "a record outlasts its run only if it is lasting") {
  leave(1);
  leave(2, kProver, /*lasting=*/false);
  CHECK(recall(1) == recordOf(1));
  CHECK_FALSE(recall(2));
}

TEST_CASE_METHOD(Folder, "a file that is cut, lengthened or changed anywhere gives nothing") {
  leave(1);
  const fs::path file = files().at(0);
  const std::string whole = contentsOf(file);
  for (size_t at = 0; at < whole.size(); ++at) {
    CAPTURE(at);
    std::string changed = whole;
    changed[at] ^= 1;
    for (const std::string& damaged : {whole.substr(0, at), whole + whole.substr(0, at + 1), changed}) {
      overwrite(file, damaged);
      REQUIRE_FALSE(recall(1));
    }
  }
  overwrite(file, whole);
  CHECK(recall(1) == recordOf(1));
}

TEST_CASE_METHOD(Folder, "another prover's records give nothing, even under this one's name") {
  leave(1);
  const fs::path own = files().at(0);
  fs::remove(own);
  leave(1, Hasher("another prover").finish());
  CHECK_FALSE(recall(1));
  fs::rename(files().at(0), own);
  CHECK_FALSE(recall(1));
}

TEST_CASE_METHOD(Folder, "a file that others may write gives nothing") {
  leave(1);
  fs::permissions(files().at(0), GENERATE(fs::perms::group_write, fs::perms::others_write), fs::perm_options::add);
  CHECK_FALSE(recall(1));
}

TEST_CASE_METHOD(Folder, "many runs leave few files, and lose no record") {
  constexpr int kRuns = 40;
  for (int run = 0; run < kRuns; ++run) leave(run);
  CHECK(files().size() <= 16);
  for (int run = 0; run < kRuns; ++run) CHECK(recall(run) == recordOf(run));
}

TEST_CASE_METHOD(Folder, "a folder that cannot be made only loses the records") {
  overwrite(path, "a file is in the way");
  leave(1);
  CHECK_FALSE(recall(1));
}

}  // namespace
}  // namespace tenon

// Turns the user's names and text into identifiers and comments that cannot change what the code means.
#pragma once

#include <string>
#include <string_view>

#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringSet.h>

namespace tenon::cuda {

// The identifiers of one kernel. None is used twice, so none hides another.
class Names {
 public:
  // A new identifier that is as near to `wish` as it can be.
  std::string claim(std::string_view wish);

 private:
  llvm::StringSet<> taken_;
  llvm::StringMap<int> repeats_;
};

// The text as one line of a `//` comment.
std::string commentOf(std::string_view text);

// The identifiers in the code, without those in its comments.
llvm::StringSet<> identifiersIn(std::string_view code);

}  // namespace tenon::cuda

// The files that the paths of `tenon lint` name.
#pragma once

#include <string>
#include <vector>

#include <llvm/ADT/StringRef.h>

namespace tenon::cli {

bool isRouteFile(llvm::StringRef path);
// Sorted, with the `.tn` and route files below each folder in its place.
std::vector<std::string> listFiles(const std::vector<std::string>& paths);

}  // namespace tenon::cli

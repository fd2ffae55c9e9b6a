// Turns the dynamic loader's failures into errors.
#include "runtime/cuda/library.h"

#include <dlfcn.h>

#include "contracts/diagnostic.h"

namespace tenon {

SharedLibrary::SharedLibrary(const std::string& path, const std::string& whenMissing)
    : path_(path), handle_(dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
  if (handle_ == nullptr) failUsage(whenMissing, " (", dlerror(), ")");
}

void* SharedLibrary::findSymbol(const char* name) const {
  void* symbol = dlsym(handle_, name);
  if (symbol == nullptr) failUsage(path_, " is too old: it has no ", name);
  return symbol;
}

}  // namespace tenon

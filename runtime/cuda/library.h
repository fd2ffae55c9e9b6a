// A shared library that is opened at run time, and stays open.
#pragma once

#include <string>

namespace tenon {

class SharedLibrary {
 public:
  // If it cannot be opened, throws an `Error` that starts with `whenMissing`.
  SharedLibrary(const std::string& path, const std::string& whenMissing);
  // Opens the library of that name, and gives the file that the loader chose; empty if it cannot be opened.
  static std::string locate(const std::string& name);

  // Throws `Error` if the library lacks the function.
  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(findSymbol(name));
  }

 private:
  void* findSymbol(const char* name) const;

  std::string path_;
  void* handle_;
};

}  // namespace tenon

// An op's signature, as the C structs and all that they point to.
#pragma once

#include <deque>
#include <tenon/tenon.h>

#include "dispatcher/op.h"

namespace tenon::api {

// Keeps texts, and lists of them that end in a null pointer.
class TextPool {
 public:
  const char* keep(std::string text) { return texts_.emplace_back(std::move(text)).c_str(); }
  const char* const* keep(const std::vector<std::string>& texts);

 private:
  std::deque<std::string> texts_;
  std::deque<std::vector<const char*>> lists_;
};

// The types that some route takes for an operand.
std::vector<std::string> listChoices(const Op& op, const std::string& operand);

class Description {
 public:
  Description(const Op& op, Sources& sources);
  Description(const Description&) = delete;

  const tenon_signature& signature() const { return signature_; }

 private:
  TextPool texts_;
  std::deque<tenon_parameter> parameters_;
  std::vector<const tenon_parameter*> pointers_;
  tenon_signature signature_;
};

}  // namespace tenon::api

// Builds the text of messages and of generated code, whatever global locale an embedding program has set.
#pragma once

#include <functional>
#include <sstream>
#include <string>
#include <string_view>

namespace tenon {

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

template <class Items, class Project = std::identity>
std::string join(const Items& items, std::string_view separator = ", ", Project project = {}) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  std::string_view gap;
  for (const auto& item : items) {
    text << gap << std::invoke(project, item);
    gap = separator;
  }
  return text.str();
}

}  // namespace tenon

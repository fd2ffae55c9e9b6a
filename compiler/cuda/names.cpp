// Keeps the user's names apart from those of C++, of CUDA and of the prelude.
#include "compiler/cuda/names.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "compiler/cuda/arithmetic.h"
#include "compiler/cuda/prelude.h"

namespace tenon::cuda {
namespace {

// Keywords, macros, and the built-ins that emitted code uses. A local variable may hide any other built-in.
constexpr std::string_view kReserved = R"(
  alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class co_await
  co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype default delete do
  double dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable namespace
  new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires restrict
  return short signed sizeof static static_assert static_cast struct switch template this thread_local throw true try
  typedef typeid typename typeof union unsigned using virtual void volatile wchar_t while xor xor_eq
  NOMINMAX NULL STD THROWBADALLOC assert linux offsetof unix va_arg va_copy va_end va_start
  blockDim blockIdx gridDim threadIdx warpSize float2 float4 uint2 uint4 make_float2 make_float4 make_uint2 make_uint4
  fabsf fmaf fmaxf fminf max min
)";

bool isReserved(llvm::StringRef name) {
  static const llvm::StringSet<> kWords = identifiersIn(kReserved);
  return kWords.contains(name) || isPreludeName(name) || isFunctionName(name);
}

bool isWordCharacter(char c) { return llvm::isAlnum(c) || c == '_'; }

// Letters and digits with single underscores between them: C++ reserves most other uses of the underscore.
std::string identifierOf(std::string_view text) {
  std::string name;
  for (const char c : text) {
    if (llvm::isAlnum(c)) {
      name += c;
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  if (name.ends_with('_')) name.pop_back();
  if (name.empty()) return "value";
  // CUDA's macros are many, and each release has more, but they keep to these prefixes. So do its atomics.
  const bool mayBeMacro =
      name.starts_with("cuda") || name.starts_with("CU") || name.starts_with("NV") || name.starts_with("atomic");
  return mayBeMacro || llvm::isDigit(name.front()) ? "v_" + name : name;
}

}  // namespace

std::string Names::claim(std::string_view wish) {
  const std::string stem = identifierOf(wish);
  std::string name = isReserved(stem) ? stem + "_" : stem;
  while (isReserved(name) || !taken_.insert(name).second) {
    name = stem + (llvm::isDigit(stem.back()) ? "_" : "") + std::to_string(++repeats_[stem] + 1);
  }
  return name;
}

std::string commentOf(std::string_view text) {
  std::string comment = "// ";
  for (const char c : text) {
    // A backslash would join the next line to the comment, and two question marks may spell one.
    const bool isSafe = llvm::isPrint(c) && c != '\\' && !(c == '?' && comment.back() == '?');
    comment += isSafe ? c : ' ';
  }
  return comment;
}

llvm::StringSet<> identifiersIn(std::string_view code) {
  llvm::StringSet<> identifiers;
  for (llvm::StringRef rest = code; !rest.empty();) {
    const llvm::StringRef word = rest.take_while(isWordCharacter);
    if (!word.empty()) identifiers.insert(word);
    rest = rest.starts_with("//") ? rest.split('\n').second : rest.drop_front(std::max<size_t>(word.size(), 1));
  }
  return identifiers;
}

}  // namespace tenon::cuda

# Writes OUTPUT, the definition of embeddedLibrary(), from FILES, which are relative to ROOT.

set(text "#include \"runtime/library.h\"\n\nstd::span<const tenon::EmbeddedFile> tenon::embeddedLibrary() {\n")
string(APPEND text "  using namespace std::literals;\n  static constexpr EmbeddedFile kFiles[] = {\n")
foreach(file IN LISTS FILES)
  file(READ ${ROOT}/${file} content)
  string(APPEND text "      {\"${file}\", R\"embedded(${content})embedded\"sv},\n")
endforeach()
file(WRITE ${OUTPUT} "${text}  };\n  return kFiles;\n}\n")

# Writes OUTPUT, which defines the FUNCTION that HEADER declares as a hash of FILES.

set(hashes "")
foreach(path IN LISTS FILES)
  file(SHA256 ${path} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 identity "${hashes}")
file(WRITE ${OUTPUT} "#include \"${HEADER}\"\nstd::string_view tenon::${FUNCTION}() { return \"${identity}\"; }\n")

# Writes OUTPUT, which defines the function of prover/identity.h as a hash of FILES.

set(hashes "")
foreach(path IN LISTS FILES)
  file(SHA256 ${path} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 identity "${hashes}")
file(WRITE ${OUTPUT} "#include \"prover/identity.h\"\nstd::string_view tenon::proverIdentity() { return \"${identity}\"; }\n")

# Run as a script: writes to OUTPUT a header that defines FERRY_SOURCE_HASH, the hash of SOURCES.
foreach(source IN LISTS SOURCES)
  file(SHA256 ${source} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 hash "${hashes}")
string(SUBSTRING ${hash} 0 12 hash)
file(WRITE ${OUTPUT} "#define FERRY_SOURCE_HASH \"${hash}\"\n")

# A script: writes OUTPUT with a hash of the runner's sources. The host talks only to a runner with
# the same hash.
file(GLOB_RECURSE sources ${SOURCE_DIR}/src/protocol/*.[ch] ${SOURCE_DIR}/src/runner/*.[ch])
set(hashes "")
foreach(source ${sources})
    file(SHA256 ${source} hash)
    string(APPEND hashes ${hash})
endforeach()
string(SHA256 revision "${hashes}")
string(SUBSTRING ${revision} 0 16 revision)
file(WRITE ${OUTPUT} "#define IM_RUNNER_REVISION \"${revision}\"\n")

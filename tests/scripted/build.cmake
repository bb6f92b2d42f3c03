# A stand-in for ONNX Runtime that misbehaves on cue. Never installed, and never sanitized, as it is
# sent to other machines and has to crash with a plain signal.
add_library(scripted MODULE ${CMAKE_CURRENT_LIST_DIR}/runtime.c ${CMAKE_CURRENT_LIST_DIR}/script.c)
target_compile_options(scripted PRIVATE -fno-sanitize=all)
target_link_options(scripted PRIVATE -fno-sanitize=all)
target_link_libraries(scripted PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(infermeter scripted)

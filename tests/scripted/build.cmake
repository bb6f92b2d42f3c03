# Stand-ins for ONNX Runtime, which misbehaves on cue, and for the drivers of accelerators. Never
# installed, and never sanitized, as they are sent to other machines and crash with a plain signal.
add_library(scripted MODULE ${CMAKE_CURRENT_LIST_DIR}/runtime.c ${CMAKE_CURRENT_LIST_DIR}/script.c)
add_library(drivers MODULE ${CMAKE_CURRENT_LIST_DIR}/drivers.c)
target_link_libraries(scripted PRIVATE ${CMAKE_DL_LIBS})
foreach(library scripted drivers)
    target_compile_options(${library} PRIVATE -fno-sanitize=all)
    target_link_options(${library} PRIVATE -fno-sanitize=all)
    add_dependencies(infermeter ${library})
endforeach()

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Each tests/unit/<name>.c is one cmocka program.
file(GLOB unit_tests CONFIGURE_DEPENDS tests/unit/*.c)
foreach(source ${unit_tests})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unit)
    target_compile_definitions(${name} PRIVATE IM_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")
    target_link_libraries(${name} PRIVATE im_host $<TARGET_NAME_IF_EXISTS:im_runner>
        PkgConfig::CMOCKA)
    add_test(NAME ${name} COMMAND ${name})
endforeach()

# Each tests/fuzz/fuzz_<name>.c is one libFuzzer target. Without libFuzzer it gets a small main
# that replays seed files and seeded mutations of them.
file(GLOB fuzz_targets CONFIGURE_DEPENDS tests/fuzz/fuzz_*.c)
foreach(source ${fuzz_targets})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
    target_link_libraries(${name} PRIVATE im_host $<TARGET_NAME_IF_EXISTS:im_runner>)
    if(IM_FUZZ)
        target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    else()
        target_sources(${name} PRIVATE tests/fuzz/mutate_main.c)
    endif()
endforeach()

# Helpers with needs of their own, such as the scripted runtime.
file(GLOB helpers CONFIGURE_DEPENDS tests/*/build.cmake)
foreach(helper ${helpers})
    include(${helper})
endforeach()

file(GLOB_RECURSE runner_sources CONFIGURE_DEPENDS src/protocol/*.[ch] src/runner/*.[ch])
set(revision_header ${PROJECT_BINARY_DIR}/generated/runner_revision.h)
add_custom_command(OUTPUT ${revision_header}
    COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -DOUTPUT=${revision_header}
        -P ${PROJECT_SOURCE_DIR}/cmake/revision.cmake
    DEPENDS ${runner_sources} cmake/revision.cmake)
add_custom_target(im_runner_revision DEPENDS ${revision_header})

im_add_folder(runner)
add_dependencies(im_runner im_runner_revision)
target_link_libraries(im_runner PUBLIC im_protocol Threads::Threads ${CMAKE_DL_LIBS} m)
add_executable(infermeter-runner src/runner/main.c)
target_compile_options(infermeter-runner PRIVATE ${IM_STRICT_WARNINGS})
target_link_libraries(infermeter-runner PRIVATE im_runner)
if(IM_SANITIZE)
    # The sanitizers intercept __cxa_throw at start, before a runtime brings libstdc++ in.
    target_link_libraries(infermeter-runner PRIVATE -Wl,--no-as-needed -l:libstdc++.so.6)
endif()
if(ANDROID)
    # Android 15 can have 16 KiB pages.
    target_link_options(infermeter-runner PRIVATE -Wl,-z,max-page-size=16384)
endif()

# Not CMAKE_INSTALL_LIBEXECDIR, which varies: the host looks in ../libexec/infermeter.
install(TARGETS infermeter-runner DESTINATION libexec/infermeter)
# What scripts/build-runners made for other machines.
install(DIRECTORY ${PROJECT_BINARY_DIR}/runners DESTINATION libexec/infermeter
    USE_SOURCE_PERMISSIONS OPTIONAL)

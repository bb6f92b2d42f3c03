# What a wheel holds beside the programs. pip and scripts/build-wheel both come here.
option(IM_BUILD_RUNNERS "Build the runners for other machines, with the ziglang package" ON)
set(IM_STATIC_LIBRARIES "" CACHE STRING "What the static builds of the libraries need in turn")
set(IM_STATIC_LICENSES "" CACHE PATH "A folder with the licences of all those libraries")

target_link_libraries(infermeter PRIVATE ${IM_STATIC_LIBRARIES})
if(IM_STATIC_LICENSES)
    install(DIRECTORY ${IM_STATIC_LICENSES}/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses/bundled)
endif()
if(IM_BUILD_RUNNERS)
    find_package(Python REQUIRED COMPONENTS Interpreter)
    add_custom_target(runners ALL
        COMMAND ${CMAKE_COMMAND} -E env IM_RUNNERS_FOLDER=${PROJECT_BINARY_DIR}/runners
            IM_ZIG_PYTHON=${Python_EXECUTABLE} bash ${PROJECT_SOURCE_DIR}/scripts/build-runners
        VERBATIM)
endif()

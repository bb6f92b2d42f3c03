include(cmake/libraries.cmake)

# im_host stands for every host folder and the libraries that they use.
add_library(im_host_libraries INTERFACE)
target_include_directories(im_host_libraries SYSTEM INTERFACE ${NANOPB_INCLUDE_DIR})
target_link_libraries(im_host_libraries INTERFACE
    PkgConfig::HOST ${CSV_LIBRARY} ${NANOPB_LIBRARY} Threads::Threads m)
target_compile_definitions(im_host_libraries INTERFACE IM_VERSION="${PROJECT_VERSION}")

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/layers.txt)
file(STRINGS src/layers.txt layers REGEX "^[1-9]")
set(lower im_protocol)
foreach(line ${layers})
    string(REGEX REPLACE "^[0-9]+ " "" name ${line})
    im_add_folder(${name})
    if(TARGET im_${name})
        target_link_libraries(im_${name} PUBLIC ${lower} im_host_libraries)
        list(PREPEND lower im_${name})
    endif()
endforeach()
add_library(im_host INTERFACE)
target_link_libraries(im_host INTERFACE ${lower})

add_executable(infermeter src/cli/main.c)
target_compile_options(infermeter PRIVATE ${IM_STRICT_WARNINGS})
target_link_libraries(infermeter PRIVATE im_host)
if(TARGET infermeter-runner)
    add_dependencies(infermeter infermeter-runner)
endif()
install(TARGETS infermeter)

foreach(link vpu_profile ovmobilebench)
    file(CREATE_LINK infermeter ${PROJECT_BINARY_DIR}/${link} SYMBOLIC)
endforeach()

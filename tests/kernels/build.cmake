add_executable(check_kernels ${CMAKE_CURRENT_LIST_DIR}/check.c)
target_link_libraries(check_kernels PRIVATE im_runner)

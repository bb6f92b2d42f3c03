if(IM_SANITIZE)
    set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/backend/openvino/library.c
        PROPERTIES COMPILE_DEFINITIONS IM_SANITIZED)
endif()

if(IM_SANITIZE STREQUAL thread)
    target_sources(infermeter PRIVATE ${CMAKE_CURRENT_LIST_DIR}/glib_locks.c)
    foreach(name g_mutex_lock g_mutex_unlock g_cond_wait_until g_async_queue_push g_async_queue_pop
            g_once_impl)
        target_link_options(infermeter PRIVATE -Wl,--wrap=${name})
    endforeach()
endif()

# Lists the files in commands/ for commands.c.
file(GLOB command_files CONFIGURE_DEPENDS ${folder}/commands/*.c)
set(command_list "")
foreach(file ${command_files})
    get_filename_component(command ${file} NAME_WE)
    string(APPEND command_list "IM_COMMAND(${command})\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/command_list.inc CONTENT "${command_list}")

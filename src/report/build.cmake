# Embeds the page's style sheets and script, as byte lists for html/page.c.
foreach(asset page.css tables.css charts.css cases.css print.css page.js)
    set(source ${folder}/html/${asset})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
    file(READ ${source} bytes HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${asset}.inc CONTENT "${bytes}\n")
endforeach()

# What is installed beside the programs, and the .deb. scripts/package makes the tarball.
install(FILES ${PROJECT_BINARY_DIR}/vpu_profile ${PROJECT_BINARY_DIR}/ovmobilebench
    DESTINATION ${CMAKE_INSTALL_BINDIR})
set(data ${CMAKE_INSTALL_DATADIR})
if(NOT IM_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
    add_custom_command(OUTPUT infermeter.1 COMMAND infermeter __manual > infermeter.1
        DEPENDS infermeter)
    add_custom_target(manual ALL DEPENDS infermeter.1)
    install(FILES ${PROJECT_BINARY_DIR}/infermeter.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
install(FILES packaging/infermeter.bash
    DESTINATION ${data}/bash-completion/completions RENAME infermeter)
install(FILES packaging/infermeter.zsh DESTINATION ${data}/zsh/vendor-completions RENAME _infermeter)
install(FILES packaging/infermeter.fish DESTINATION ${data}/fish/vendor_completions.d)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The infermeter maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "benchmark neural networks on phones, boards and PCs")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Measures latency, time per layer and the effect of a change on OpenVINO,\nONNX Runtime, LiteRT and llama.cpp.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "${IM_DEB_DEPENDS}")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "python3-pip, ca-certificates, curl, graphviz, openssh-client")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "adb, parallel, rsync, cmake, ninja-build")
include(CPack)

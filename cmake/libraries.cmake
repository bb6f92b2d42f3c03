# Finds the host's libraries, and names all that are missing at once.
set(missing "")
find_package(PkgConfig)

# Each with its package on Debian and Ubuntu.
set(modules glib-2.0>=2.72 jansson>=2.13 yaml-0.1 expat sqlite3 libarchive xlsxwriter stb
    libexif libturbojpeg>=2.1 libwebp sndfile)
set(packages libglib2.0-dev libjansson-dev libyaml-dev libexpat1-dev libsqlite3-dev libarchive-dev
    libxlsxwriter-dev libstb-dev libexif-dev libturbojpeg0-dev libwebp-dev libsndfile1-dev)
if(PKG_CONFIG_FOUND)
    pkg_check_modules(HOST QUIET IMPORTED_TARGET ${modules})
endif()
if(NOT PKG_CONFIG_FOUND)
    set(missing "pkg-config (so these were not looked for: ${modules})")
    set(missing_packages pkg-config ${packages})
elseif(NOT HOST_FOUND)
    foreach(module package IN ZIP_LISTS modules packages)
        pkg_check_modules(ONE QUIET ${module})
        if(NOT ONE_FOUND)
            list(APPEND missing ${module})
            list(APPEND missing_packages ${package})
        endif()
    endforeach()
endif()

find_library(CSV_LIBRARY csv)
if(NOT CSV_LIBRARY)
    list(APPEND missing libcsv)
    list(APPEND missing_packages libcsv-dev)
endif()
find_library(NANOPB_LIBRARY protobuf-nanopb)
find_path(NANOPB_INCLUDE_DIR pb_decode.h PATH_SUFFIXES nanopb)
if(NOT NANOPB_LIBRARY OR NOT NANOPB_INCLUDE_DIR)
    list(APPEND missing nanopb)
    list(APPEND missing_packages libnanopb-dev)
endif()

if(missing)
    list(JOIN missing ", " missing)
    list(JOIN missing_packages " " missing_packages)
    message(FATAL_ERROR "These libraries, or their headers, are missing: ${missing}\n"
        "On Debian or Ubuntu:\n  sudo apt install ${missing_packages}\n")
endif()

# Sets POOLFOLD_HIGHWAY_INCLUDE to a folder with hwy/highway.h, version 1.0.3 or later.
#
# Only the headers are used. They come from the first of these that works: the variable itself, an
# installed Highway, the pinned release, or Debian's package unpacked into the build folder.

set(POOLFOLD_HIGHWAY_INCLUDE "" CACHE PATH "Folder that holds hwy/highway.h")

function(_poolfold_highway_installed result)
  find_package(hwy 1.0.3 CONFIG QUIET)
  if(TARGET hwy::hwy)
    get_target_property(folders hwy::hwy INTERFACE_INCLUDE_DIRECTORIES)
    list(GET folders 0 folder)
    set(${result} "${folder}" PARENT_SCOPE)
  endif()
endfunction()

function(_poolfold_highway_release result)
  set(version 1.4.0)
  set(sha256 e72241ac9524bb653ae52ced768b508045d4438726a303f10181a38f764a453c)
  set(root "${PROJECT_BINARY_DIR}/highway")
  file(DOWNLOAD "https://github.com/google/highway/archive/refs/tags/${version}.tar.gz"
       "${root}/release.tar.gz" INACTIVITY_TIMEOUT 5 TIMEOUT 20 STATUS status)
  list(GET status 0 failed)
  if(failed)
    return()
  endif()
  file(SHA256 "${root}/release.tar.gz" found)
  if(found STREQUAL sha256)
    file(ARCHIVE_EXTRACT INPUT "${root}/release.tar.gz" DESTINATION "${root}")
    set(${result} "${root}/highway-${version}" PARENT_SCOPE)
  endif()
endfunction()

# Needs no root and installs nothing: apt keeps its lists in the build folder.
function(_poolfold_highway_debian result)
  find_program(POOLFOLD_APT_GET apt-get)
  if(NOT POOLFOLD_APT_GET)
    return()
  endif()
  set(root "${PROJECT_BINARY_DIR}/highway/debian")
  file(MAKE_DIRECTORY "${root}/lists/partial" "${root}/cache")
  set(apt "${POOLFOLD_APT_GET}" -qq -o "Dir::State::Lists=${root}/lists" -o "Dir::Cache=${root}/cache")
  set(quietly WORKING_DIRECTORY "${root}" TIMEOUT 120 OUTPUT_QUIET ERROR_QUIET)
  execute_process(COMMAND ${apt} update ${quietly})
  execute_process(COMMAND ${apt} download libhwy-dev ${quietly})
  file(GLOB package "${root}/libhwy-dev*.deb")
  if(package)
    execute_process(COMMAND dpkg -x "${package}" files ${quietly})
    set(${result} "${root}/files/usr/include" PARENT_SCOPE)
  endif()
  file(REMOVE_RECURSE "${root}/lists" "${root}/cache")
endfunction()

set(_poolfold_highway "${POOLFOLD_HIGHWAY_INCLUDE}")
foreach(source installed release debian)
  if(NOT EXISTS "${_poolfold_highway}/hwy/highway.h")
    cmake_language(CALL _poolfold_highway_${source} _poolfold_highway)
  endif()
endforeach()
if(NOT EXISTS "${_poolfold_highway}/hwy/highway.h")
  message(FATAL_ERROR "poolfold needs the headers of Google Highway 1.0.3 or later and could not "
    "download them. Install libhwy-dev (Debian, Ubuntu), highway-devel (Fedora), highway "
    "(Homebrew) or libhwy (conda-forge), or set POOLFOLD_HIGHWAY_INCLUDE.")
endif()
set(POOLFOLD_HIGHWAY_INCLUDE "${_poolfold_highway}" CACHE PATH "Folder that holds hwy/highway.h" FORCE)
message(STATUS "poolfold: Highway headers from ${POOLFOLD_HIGHWAY_INCLUDE}")

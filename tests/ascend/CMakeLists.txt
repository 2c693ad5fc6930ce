if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/glue/CMakeLists.txt")
  add_subdirectory(glue)
endif()

# Limits what a shared object exports to the linker names in ARGN, which may hold a `*`. Hidden
# visibility alone would leave the standard library's templates and all that is linked statically.
function(poolfold_export_only target)
  set(script "${CMAKE_CURRENT_BINARY_DIR}/${target}.exports")
  if(APPLE)
    list(JOIN ARGN "\n_" names)
    file(CONFIGURE OUTPUT "${script}" CONTENT "_${names}\n")
    target_link_options(${target} PRIVATE "LINKER:-exported_symbols_list,${script}")
  else()
    file(CONFIGURE OUTPUT "${script}" CONTENT "{ global: ${ARGN}; local: *; };\n")
    target_link_options(${target} PRIVATE "LINKER:--version-script=${script}")
  endif()
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${script}")
endfunction()

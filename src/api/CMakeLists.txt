# The shared library that hosts link, and its installation.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(tensorpass SHARED bindings.cpp boundary.cpp callbacks.cpp context.cpp model.cpp pass.cpp)
add_library(tensorpass::tensorpass ALIAS tensorpass)
target_include_directories(tensorpass PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_include_directories(tensorpass SYSTEM INTERFACE $<BUILD_INTERFACE:${TENSORPASS_VULKAN_INCLUDE_DIR}>)
target_compile_definitions(tensorpass PRIVATE TP_BUILDING_LIBRARY TENSORPASS_VERSION="${PROJECT_VERSION}")
target_link_libraries(tensorpass PRIVATE tp_diagnosis)
set_target_properties(tensorpass PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
tp_warnings(tensorpass)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_link_options(tensorpass PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--no-undefined)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tensorpass)
write_basic_package_version_file(tensorpass-config-version.cmake COMPATIBILITY SameMajorVersion)
file(RELATIVE_PATH pkgconfig_to_prefix /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
configure_file(${PROJECT_SOURCE_DIR}/cmake/tensorpass.pc.in tensorpass.pc @ONLY)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
install(TARGETS tensorpass EXPORT tensorpass-targets)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ TYPE INCLUDE)
install(EXPORT tensorpass-targets NAMESPACE tensorpass:: DESTINATION ${package_folder})
install(FILES ${PROJECT_SOURCE_DIR}/cmake/tensorpass-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/tensorpass-config-version.cmake
  DESTINATION ${package_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tensorpass.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# The tensorpass program.
find_package(CLI11 CONFIG REQUIRED)
find_package(indicators CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tensorpass_cli ${sources})
set_target_properties(tensorpass_cli PROPERTIES OUTPUT_NAME tensorpass)
target_link_libraries(tensorpass_cli PRIVATE tp_kit tp_files tp_picture tp_metrics tp_render tp_simplify tp_studio tp_bake tp_capture CLI11::CLI11 indicators::indicators nlohmann_json::nlohmann_json)
tp_warnings(tensorpass_cli)
if(NOT MSVC)
  # These take far longer to optimise than to run.
  set_source_files_properties(bake_report.cpp command_line.cpp lighting_reports.cpp progress.cpp reports.cpp PROPERTIES COMPILE_OPTIONS -O0)
endif()

set_target_properties(tensorpass_cli PROPERTIES
  INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR} INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS tensorpass_cli COMPONENT program)

add_subdirectory(viewer)
set_source_files_properties(view_command.cpp PROPERTIES COMPILE_DEFINITIONS
  TENSORPASS_VIEWER_FILE="${CMAKE_SHARED_LIBRARY_PREFIX}tensorpass_viewer${CMAKE_SHARED_LIBRARY_SUFFIX}")

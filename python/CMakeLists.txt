# The Python package. PYTHONPATH=BUILD/python imports it from the build, and pyproject.toml makes the wheel.
option(TENSORPASS_BUILD_PYTHON "Build the Python package, which needs Python 3.11 or later and nanobind" ON)
if(NOT TENSORPASS_BUILD_PYTHON)
  return()
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind 2.10 CONFIG REQUIRED HINTS ${nanobind_hint})

if(Python_INCLUDE_DIRS MATCHES "^/usr/include/")  # Debian's pyconfig.h includes another, which is outside any sysroot
  add_compile_options(-idirafter/usr/include)
endif()

set(package ${PROJECT_BINARY_DIR}/python/tensorpass)
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(tensorpass_python STABLE_ABI NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS NB_DOMAIN tensorpass ${sources})
set_target_properties(tensorpass_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
target_link_libraries(tensorpass_python PRIVATE tp_render tp_picture)
tp_warnings(tensorpass_python)

file(MAKE_DIRECTORY ${package}/bin)
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tensorpass tensorpass/*)
list(REMOVE_ITEM entries __pycache__)
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tensorpass/${entry} ${package}/${entry} SYMBOLIC RESULT ignored)
endforeach()
set(program tensorpass${CMAKE_EXECUTABLE_SUFFIX})
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${program} ${package}/bin/${program} SYMBOLIC RESULT ignored)

if(SKBUILD)
  install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY
    COMMAND [[${Python_EXECUTABLE}]] [[${PROJECT_SOURCE_DIR}/tools/wheel/vendor.py]]
            [[$ENV{CONDA_PREFIX}]] [[${PROJECT_BINARY_DIR}]] [[${SKBUILD_PLATLIB_DIR}/tensorpass]])" COMPONENT wheel)
endif()

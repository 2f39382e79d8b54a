# The viewer's state and rendering, which need no window.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tp_viewer STATIC ${sources})
target_link_libraries(tp_viewer PUBLIC tp_render tp_metrics)
tp_warnings(tp_viewer)

# Its window, in a library that `tensorpass view` opens at run time: Dear ImGui's brings in libGL, SDL and X11.
option(TENSORPASS_BUILD_VIEWER "Build the viewer's window, which needs GLFW, Dear ImGui and ImPlot" ON)
if(NOT TENSORPASS_BUILD_VIEWER)
  return()
endif()
find_package(glfw3 3.4 CONFIG REQUIRED)
find_package(imgui CONFIG REQUIRED)
find_package(implot CONFIG REQUIRED)
find_package(Vulkan REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS window/*.cpp)
add_library(tensorpass_viewer SHARED ${sources})
target_compile_definitions(tensorpass_viewer PRIVATE GLFW_INCLUDE_NONE IMGUI_DEFINE_MATH_OPERATORS)
target_compile_options(tensorpass_viewer PRIVATE -UVK_NO_PROTOTYPES)  # it is linked to the loader, as Dear ImGui is
target_link_libraries(tensorpass_viewer PRIVATE tp_viewer glfw imgui::imgui implot::implot Vulkan::Vulkan)
tp_warnings(tensorpass_viewer)
set_target_properties(tensorpass_viewer PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS tensorpass_viewer COMPONENT program)
add_dependencies(tensorpass_cli tensorpass_viewer)

# Renders what a bake has made, and measures its error.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tp_bake_views STATIC ${sources})
target_link_libraries(tp_bake_views PUBLIC tp_render tp_metrics)
tp_warnings(tp_bake_views)

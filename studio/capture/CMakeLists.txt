# Random cameras and lights, for training data. Needs no GPU.
add_library(tp_capture STATIC random_paths.cpp ray_caster.cpp)
target_link_libraries(tp_capture PUBLIC tp_render)
tp_warnings(tp_capture)

# PSNR, SSIM and FLIP, on the CPU.
add_library(tp_metrics STATIC flip.cpp metrics.cpp plane.cpp)
target_link_libraries(tp_metrics PUBLIC tp_files PRIVATE tp_base)
tp_warnings(tp_metrics)

# Image, array and video files. They need no GPU.
find_package(PNG REQUIRED)
find_package(libjpeg-turbo CONFIG REQUIRED)
find_package(OpenEXR CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(reproc CONFIG REQUIRED)

add_library(tp_files STATIC exif.cpp exr.cpp file.cpp hdr.cpp image.cpp jpeg.cpp json.cpp npy.cpp png.cpp process.cpp video.cpp)
target_include_directories(tp_files PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tp_files PUBLIC tp_base PRIVATE PNG::PNG libjpeg-turbo::turbojpeg OpenEXR::OpenEXR reproc
                      nlohmann_json::nlohmann_json)
tp_warnings(tp_files)

add_library(tp_picture STATIC picture.cpp)
target_link_libraries(tp_picture PUBLIC tp_files tensorpass)
tp_warnings(tp_picture)

# The layers that parse, and their unit tests, under ASan and UBSan. A project of its own, since it needs Clang.
# Each layer is one translation unit, which takes a third of the time. run.py configures and builds it.
cmake_minimum_required(VERSION 3.25)
project(tensorpass_fuzz LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
cmake_path(SET PROJECT_SOURCE_DIR NORMALIZE ${PROJECT_SOURCE_DIR}/../..)
include(${PROJECT_SOURCE_DIR}/cmake/targets.cmake)

foreach(package draco fmt glm GTest libjpeg-turbo meshoptimizer nlohmann_json OpenEXR)
  find_package(${package} CONFIG REQUIRED)
endforeach()
find_package(PNG REQUIRED)
link_libraries(draco::draco fmt::fmt glm::glm-header-only GTest::gtest libjpeg-turbo::turbojpeg
               meshoptimizer::meshoptimizer OpenEXR::OpenEXR PNG::PNG)
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
add_compile_definitions(_GLIBCXX_ASSERTIONS VK_NO_PROTOTYPES TENSORPASS_SAMPLES="${PROJECT_SOURCE_DIR}/tests/files/samples")
# What the checks that are left out would find, ASan or the processor finds; and they would double the build's time.
add_compile_options(-gline-tables-only -fsanitize=address,undefined -fno-sanitize=vptr,function,null,pointer-overflow
                    -fno-sanitize-recover=all)
add_link_options(-fsanitize=address,undefined)

# part(NAME PATTERN...): one translation unit, of the sources that match.
function(part name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  list(FILTER sources EXCLUDE REGEX "/(picture|process|video|video_test)\\.cpp$")
  add_library(${name} OBJECT ${sources})
endfunction()

part(base src/base/*.cpp)
part(model src/model/*.cpp src/model/rewrites/*.cpp)
part(onnx src/model/onnx/*.cpp)
part(compiler src/plan/*.cpp src/codegen/*.cpp)
part(pass src/model/bindings/*.cpp src/pass/pass_file*.cpp src/pass/kernel_source.cpp src/pass/raw_tensors.cpp
     src/pass/size_expression.cpp src/pass/builtin_passes.cpp src/backends/package/package.cpp)
part(files kit/files/*.cpp)
part(scene render/scene/*.cpp render/variants/manifest.cpp)
part(bake studio/bake/gltf/*.cpp)
part(light studio/light/light.cpp studio/light/light_file.cpp studio/light/write_json.cpp studio/simplify/text.cpp)
file(GLOB kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/codegen/kernels/*)
tp_embed(compiler ${kernels})
file(GLOB models CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/pass/builtin/*.onnx)
tp_embed(pass ${models})

set(layers base model onnx compiler pass files scene bake light)
foreach(layer IN LISTS layers)
  target_compile_options(${layer} PRIVATE -fsanitize=fuzzer-no-link)
endforeach()
# Comparisons guide the fuzzer through text and headers, and only slow it down in a graph.
foreach(layer model onnx compiler)
  target_compile_options(${layer} PRIVATE -fno-sanitize-coverage=trace-cmp)
endforeach()

part(targets tests/fuzz/*.cpp tests/contract/support/networks.cpp)
target_compile_options(targets PRIVATE -O0)
add_executable(fuzzer)
target_link_libraries(fuzzer PRIVATE targets ${layers})
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)

part(unit_test_cases tests/model/*.cpp tests/compiler/*.cpp tests/files/*.cpp tests/scene/*.cpp)
target_compile_options(unit_test_cases PRIVATE -O0 -fno-sanitize=undefined)
add_executable(unit_tests)
target_link_libraries(unit_tests PRIVATE unit_test_cases ${layers} GTest::gtest_main)

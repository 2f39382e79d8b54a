find_package(GTest CONFIG REQUIRED)

# tp_test(FOLDER [DEPENDENCY...]): the GoogleTest program FOLDER_test, from every source in tests/FOLDER.
function(tp_test folder)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*.cpp)
  add_executable(${folder}_test ${sources})
  target_include_directories(${folder}_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${folder}_test PRIVATE GTest::gtest_main ${ARGN})
  tp_warnings(${folder}_test)
  if(NOT MSVC)
    target_compile_options(${folder}_test PRIVATE -O0)  # test bodies take longer to optimise than to run
  endif()
  add_test(NAME ${folder} COMMAND ${folder}_test)
endfunction()

tp_test(files tp_files)
target_compile_definitions(files_test PRIVATE TENSORPASS_SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/files/samples")

tp_test(model tp_model)

find_package(nlohmann_json CONFIG REQUIRED)
find_package(meshoptimizer CONFIG REQUIRED)
tp_test(scene tp_scene meshoptimizer::meshoptimizer nlohmann_json::nlohmann_json)
tp_test(render tp_render)
tp_test(studio tp_studio tp_bake_views)
tp_test(export tp_bake_gltf)
tp_test(lod tp_bake_mesh tp_bake_views)
target_compile_definitions(lod_test PRIVATE TENSORPASS_LOD_SAMPLE="${CMAKE_CURRENT_SOURCE_DIR}/lod/first_release.glb")
tp_test(simplify tp_simplify)
target_compile_definitions(simplify_test PRIVATE TENSORPASS_SHADERS="${CMAKE_CURRENT_SOURCE_DIR}/simplify/shaders")
tp_test(texture tp_bake_texture)
tp_test(viewer tp_viewer)
target_compile_definitions(viewer_test PRIVATE TENSORPASS_EXAMPLES="${PROJECT_SOURCE_DIR}/examples")

find_package(Python3 REQUIRED COMPONENTS Interpreter)

# tp_pytest(FOLDER ENVIRONMENT [OPTION...]): the pytest suite in tests/FOLDER.
function(tp_pytest folder environment)
  add_test(NAME ${folder} COMMAND Python3::Interpreter -m pytest -q ${ARGN} ${CMAKE_CURRENT_SOURCE_DIR}/${folder}
                                  --junitxml=${PROJECT_BINARY_DIR}/test-results/${folder}.xml)
  set_tests_properties(${folder} PROPERTIES ENVIRONMENT ${environment})
endfunction()

add_subdirectory(model)
tp_pytest(cli TENSORPASS_PROGRAM=$<TARGET_FILE:tensorpass_cli>)
set_tests_properties(cli PROPERTIES COST 1000)  # the longest starts first
tp_pytest(embedding TENSORPASS_BUILD=${PROJECT_BINARY_DIR})
tp_pytest(project TENSORPASS_LIBRARY=$<TARGET_FILE:tensorpass>)
set_property(TEST project APPEND PROPERTY ENVIRONMENT TENSORPASS_PROGRAM=$<TARGET_FILE:tensorpass_cli>)

# PyTorch and Ray are in an environment of their own, which ./dev test installs. Without it, their tests skip.
if(TENSORPASS_BUILD_PYTHON)
  add_test(NAME python COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python
    --modify PATH=path_list_prepend:${PROJECT_SOURCE_DIR}/.pixi/envs/torch/bin
    python3 -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/python --junitxml=${PROJECT_BINARY_DIR}/test-results/python.xml)
endif()
add_test(NAME ruff_and_mypy COMMAND bash ${PROJECT_SOURCE_DIR}/tools/lint_python.sh)
set_tests_properties(ruff_and_mypy PROPERTIES SKIP_RETURN_CODE 77)

tp_test(contract tp_contract_fixture)
tp_test(backends tp_contract_fixture tp_pass)
add_subdirectory(contract)
set_tests_properties(contract backends PROPERTIES FAIL_REGULAR_EXPRESSION "Vulkan validation, unchecked")
set_tests_properties(contract PROPERTIES ENVIRONMENT LOCPATH=${CMAKE_CURRENT_BINARY_DIR}/contract)
set_tests_properties(backends PROPERTIES PROCESSORS 2)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  tp_test(faults tp_contract_fixture)
  add_subdirectory(faults)
endif()
tp_test(compiler tp_codegen)

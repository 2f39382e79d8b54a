add_executable(model_driver driver/main.cpp driver/interpreted.cpp driver/backends.cpp)
target_include_directories(model_driver PRIVATE ..)
target_link_libraries(model_driver PRIVATE tp_kit tp_model)
tp_warnings(model_driver)

add_test(NAME model_suite
  COMMAND Python3::Interpreter -m pytest -q -n auto --maxprocesses 8 --dist worksteal ${CMAKE_CURRENT_SOURCE_DIR}
          --junitxml=${PROJECT_BINARY_DIR}/test-results/model_suite.xml)
set(environment
  TENSORPASS_MODEL_DRIVER=$<TARGET_FILE:model_driver>
  TENSORPASS_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache
  TENSORPASS_VALIDATION=1)
set_tests_properties(model_suite PROPERTIES ENVIRONMENT "${environment}" PROCESSORS 2)

# The fixture, which the tests of the back ends' insides use too.
add_library(tp_contract_fixture OBJECT support/fixture.cpp support/networks.cpp)
target_include_directories(tp_contract_fixture PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(tp_contract_fixture PUBLIC GTest::gtest tp_kit tp_files)
tp_warnings(tp_contract_fixture)

target_sources(contract_test PRIVATE from_c.c)
target_include_directories(contract_test SYSTEM PRIVATE ${TENSORPASS_VMA_INCLUDE_DIR})
set_target_properties(contract_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)

# A locale with a decimal comma, which few machines have installed.
if(NOT EXISTS ${CMAKE_CURRENT_BINARY_DIR}/de_DE.UTF-8)
  execute_process(COMMAND localedef -i de_DE -f UTF-8 ${CMAKE_CURRENT_BINARY_DIR}/de_DE.UTF-8 OUTPUT_QUIET ERROR_QUIET)
endif()

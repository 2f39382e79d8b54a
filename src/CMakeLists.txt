# The core library's layers. Each depends only on those above it.
add_subdirectory(base)
add_subdirectory(model)
add_subdirectory(plan)
add_subdirectory(codegen)
add_subdirectory(gpu)
add_subdirectory(backends)
add_subdirectory(pass)
add_subdirectory(api)

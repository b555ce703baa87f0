cmake_minimum_required(VERSION 3.18)
project(camera_loop CXX)

set(MELTWATCH_ROOT "${CMAKE_CURRENT_LIST_DIR}/../../../.." CACHE PATH "The meltwatch checkout")
set(MELTWATCH_LIBRARY_DIR "${MELTWATCH_ROOT}/target/release" CACHE PATH "Where cargo put the library")
find_library(MELTWATCH_LIBRARY NAMES meltwatch_c.dll meltwatch_c HINTS "${MELTWATCH_LIBRARY_DIR}" REQUIRED)

add_executable(camera_loop camera_loop.cpp)
target_compile_features(camera_loop PRIVATE cxx_std_17)
target_include_directories(camera_loop PRIVATE "${MELTWATCH_ROOT}/crates/capi/include")
target_link_libraries(camera_loop PRIVATE "${MELTWATCH_LIBRARY}")

cmake_minimum_required(VERSION 3.22)
project(read_vector C)

find_package(tiffin 0.1 REQUIRED)
add_executable(read_vector read_vector.c)
target_link_libraries(read_vector PRIVATE tiffin::tiffin)

# The system libraries of libtiffin, as the target tiffin_dependencies.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET lmdb sqlite3 jansson yaml-0.1 libxxhash)

add_library(tiffin_dependencies INTERFACE)
target_link_libraries(tiffin_dependencies
    INTERFACE PkgConfig::LIBRARIES Threads::Threads ${CMAKE_DL_LIBS} m)

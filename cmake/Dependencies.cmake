# Finds the system libraries that scripts/packages.txt lists, or names all that are missing at once.
# Provides the targets tiffin_dependencies, PkgConfig::program and, for tests, PkgConfig::test.
find_package(Threads REQUIRED)
find_package(PkgConfig QUIET)

set(groups library program)
if(TIFFIN_TESTS)
    list(APPEND groups test)
endif()

set(package_list ${PROJECT_SOURCE_DIR}/scripts/packages.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${package_list})
set(missing "")
if(NOT PKG_CONFIG_FOUND)
    list(APPEND missing pkg-config)
endif()
foreach(group IN LISTS groups)
    file(STRINGS ${package_list} rows REGEX "^${group} .* (module|loaded) ")
    foreach(row IN LISTS rows)
        separate_arguments(row UNIX_COMMAND "${row}")
        list(GET row 1 package)
        list(GET row 3 module)
        if("loaded" IN_LIST row)
            list(APPEND loaded_modules ${module})
        else()
            list(APPEND ${group}_modules ${module})
        endif()
        execute_process(COMMAND "${PKG_CONFIG_EXECUTABLE}" --exists ${module} RESULT_VARIABLE absent)
        if(NOT absent EQUAL 0)
            list(APPEND missing ${package})
        endif()
    endforeach()
endforeach()

find_package(DuckDB 2.0 CONFIG QUIET)
find_program(NPM npm)
if(NOT DuckDB_FOUND AND NOT NPM)
    list(APPEND missing npm)
endif()

if(missing)
    list(REMOVE_DUPLICATES missing)
    list(JOIN missing " " missing)
    message(FATAL_ERROR "Tiffin needs more packages. On Debian or Ubuntu, run:\n"
        "  sudo apt-get install ${missing}\n")
endif()

foreach(group IN LISTS groups)
    pkg_check_modules(${group} REQUIRED QUIET IMPORTED_TARGET ${${group}_modules})
endforeach()

pkg_check_modules(loaded REQUIRED QUIET ${loaded_modules})

add_library(tiffin_dependencies INTERFACE)
target_include_directories(tiffin_dependencies SYSTEM INTERFACE ${loaded_INCLUDE_DIRS})
target_link_libraries(tiffin_dependencies
    INTERFACE PkgConfig::library Threads::Threads ${CMAKE_DL_LIBS} m)

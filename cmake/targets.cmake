# How folders become targets. Sources are found by pattern, so adding a file needs no change to the build.

if(WIN32)
    set(OS_FOLDER win32)
else()
    set(OS_FOLDER posix)
endif()

# phpgate_library(NAME SOURCES pattern... [EXCEPT regex] [LINKS target...])
# A static library of the matching sources, and of the files in the folder's assets/ (see embed.cmake).
function(phpgate_library name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" EXCEPT "SOURCES;LINKS")
    file(GLOB sources CONFIGURE_DEPENDS ${arg_SOURCES})
    if(arg_EXCEPT)
        list(FILTER sources EXCLUDE REGEX ${arg_EXCEPT})
    endif()

    file(GLOB assets CONFIGURE_DEPENDS assets/*)
    foreach(asset IN LISTS assets)
        cmake_path(GET asset FILENAME file)
        string(MAKE_C_IDENTIFIER asset_${file} symbol)
        set(script ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
        add_custom_command(OUTPUT ${symbol}.c DEPENDS ${asset} ${script} VERBATIM
                           COMMAND ${CMAKE_COMMAND} -DINPUT=${asset} -DSYMBOL=${symbol} -P ${script})
        list(APPEND sources ${symbol}.c)
    endforeach()

    if(sources)
        add_library(${name} STATIC ${sources})
        target_link_libraries(${name} PUBLIC ${arg_LINKS})
    else()
        add_library(${name} INTERFACE)
        target_link_libraries(${name} INTERFACE ${arg_LINKS})
    endif()
endfunction()

# Compiles the message table, version resource and manifest in FOLDER into the program TARGET.
function(phpgate_windows_resources target folder)
    enable_language(RC)
    file(GLOB scripts CONFIGURE_DEPENDS ${folder}/*.rc)
    file(GLOB tables CONFIGURE_DEPENDS ${folder}/*.mc)
    file(GLOB manifest CONFIGURE_DEPENDS ${folder}/*.manifest)

    foreach(table IN LISTS tables)
        find_program(MESSAGE_COMPILER NAMES x86_64-w64-mingw32-windmc windmc mc REQUIRED)
        cmake_path(GET table STEM stem)
        add_custom_command(OUTPUT ${stem}.rc COMMAND ${MESSAGE_COMPILER} ${table} DEPENDS ${table} VERBATIM)
        list(APPEND scripts ${CMAKE_CURRENT_BINARY_DIR}/${stem}.rc)
    endforeach()

    if(MSVC)
        target_sources(${target} PRIVATE ${manifest})
    elseif(manifest)
        file(CONFIGURE OUTPUT manifest.rc CONTENT "1 24 \"${manifest}\"\n")
        set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/manifest.rc PROPERTIES OBJECT_DEPENDS ${manifest})
        list(APPEND scripts ${CMAKE_CURRENT_BINARY_DIR}/manifest.rc)
    endif()

    set(version MAJOR=${PROJECT_VERSION_MAJOR} MINOR=${PROJECT_VERSION_MINOR} PATCH=${PROJECT_VERSION_PATCH})
    list(TRANSFORM version PREPEND PHPGATE_VERSION_)
    set_source_files_properties(${scripts} PROPERTIES COMPILE_DEFINITIONS "${version}"
                                INCLUDE_DIRECTORIES "${folder};${CMAKE_CURRENT_BINARY_DIR}")
    target_sources(${target} PRIVATE ${scripts})
endfunction()

if(WIN32)
    set(system ws2_32 iphlpapi advapi32 shell32 bcrypt psapi winmm)
else()
    set(system Threads::Threads m)
endif()

phpgate_library(base SOURCES *.c os/*.c os/${OS_FOLDER}/*.c LINKS deps::libevent deps::curl ${system})

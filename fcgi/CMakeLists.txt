phpgate_library(fcgi SOURCES *.c LINKS winmem base)

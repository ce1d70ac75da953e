phpgate_library(limiter SOURCES *.c LINKS base)

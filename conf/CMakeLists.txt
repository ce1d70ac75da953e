phpgate_library(conf SOURCES *.c LINKS base)

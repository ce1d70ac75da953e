# cmake -DINPUT=FILE -DSYMBOL=NAME -P embed.cmake
# Writes NAME.c, which holds FILE's bytes as NAME[] and their number as NAME_size. A NUL follows the last byte.

file(READ ${INPUT} bytes HEX)
string(REPEAT . 32 row)
string(REGEX REPLACE "(${row})" "\\1\n" bytes "${bytes}")
string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${bytes}")
file(WRITE ${SYMBOL}.c "#include <stddef.h>
const unsigned char ${SYMBOL}[] = {
${bytes}0};
const size_t ${SYMBOL}_size = sizeof ${SYMBOL} - 1;
")

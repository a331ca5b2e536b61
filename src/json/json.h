/* What the writer of JSON needs to spell any bytes as UTF-8. */
#ifndef LUCL_JSON_H
#define LUCL_JSON_H

#include "../base/base.h"

/* The size of the UTF-8 character at the start of the text; 0 where its first byte must be escaped. */
size_t lucl_character_size(const char *text, size_t length);
void lucl_escape_byte(unsigned char byte, char escape[4]);

#endif

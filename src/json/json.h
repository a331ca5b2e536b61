/* What the reader and the writer of JSON share. */
#ifndef LUCL_JSON_H
#define LUCL_JSON_H

#include "../base/base.h"

/* The size of the UTF-8 character at the start of the text; 0 where its first byte must be escaped. */
size_t lucl_character_size(const char *text, size_t length);
void lucl_escape_byte(unsigned char byte, char escape[4]);
void lucl_push_unescaped(lua_State *L, const char *text, size_t length);

#endif

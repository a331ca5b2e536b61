/* Hot loops and system calls for the upper Lua layers. */
#ifndef LUCL_SUPPORT_H
#define LUCL_SUPPORT_H

#include "../queue/queue.h"

/* The most parameters that a search space may have. */
enum { LUCL_MAX_PARAMETERS = 256 };

/* ---- escape.c ---- */

/* The size of the UTF-8 character at the start of the text; 0 where its first byte must be escaped. */
size_t lucl_character_size(const char *text, size_t length);
void lucl_escape_byte(unsigned char byte, char escape[4]);
void lucl_push_unescaped(lua_State *L, const char *text, size_t length);

#endif

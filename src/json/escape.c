/* Any bytes as valid UTF-8, and back. A byte that text cannot hold becomes the private character U+10FF00 + byte. */
#include "json.h"

static bool is_escape(const unsigned char *text, size_t length) {
  return length >= 4 && text[0] == 0xf4 && text[1] == 0x8f && (text[2] & 0xfc) == 0xbc && (text[3] & 0xc0) == 0x80;
}

size_t lucl_character_size(const char *text, size_t length) {
  static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
  const unsigned char *bytes = (const unsigned char *)text;
  if (bytes[0] < 0x80) return 1;
  size_t size = (size_t)__builtin_clz(~((unsigned)bytes[0] << 24));
  if (size < 2 || size > 4 || size > length) return 0;
  uint32_t code = bytes[0] & (0x7fU >> size);
  for (size_t i = 1; i < size; i++) {
    if ((bytes[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (bytes[i] & 0x3fU);
  }
  bool is_surrogate = code >= 0xd800 && code < 0xe000;
  return code >= least[size] && code < 0x10ff00 && !is_surrogate ? size : 0;
}

void lucl_escape_byte(unsigned char byte, char escape[4]) {
  escape[0] = (char)0xf4;
  escape[1] = (char)0x8f;
  escape[2] = (char)(0xbc | byte >> 6);
  escape[3] = (char)(0x80 | (byte & 0x3f));
}

/* core.unescape_bytes(text) -> text */
static int unescape_bytes(lua_State *L) {
  size_t length;
  const char *text = luaL_checklstring(L, 1, &length);
  lua_settop(L, 1);
  if (!memchr(text, 0xf4, length)) return 1;
  const unsigned char *bytes = (const unsigned char *)text;
  luaL_Buffer buffer;
  luaL_buffinit(L, &buffer);
  for (size_t at = 0; at < length; at++) {
    bool escaped = is_escape(bytes + at, length - at);
    luaL_addchar(&buffer, (char)(escaped ? bytes[at + 2] << 6 | (bytes[at + 3] & 0x3f) : bytes[at]));
    if (escaped) at += 3;
  }
  luaL_pushresult(&buffer);
  return 1;
}

/* core.escape_bytes(text) -> text, with control characters escaped too, but for tabs and newlines */
static int escape_bytes(lua_State *L) {
  size_t length;
  const char *text = luaL_checklstring(L, 1, &length);
  luaL_Buffer buffer;
  luaL_buffinit(L, &buffer);
  for (size_t at = 0; at < length;) {
    unsigned char byte = (unsigned char)text[at];
    size_t size = lucl_character_size(text + at, length - at);
    bool is_control = (byte < ' ' && byte != '\t' && byte != '\n') || byte == 0x7f ||
                      (size == 2 && byte == 0xc2 && (unsigned char)text[at + 1] < 0xa0);
    if (size && !is_control) {
      luaL_addlstring(&buffer, text + at, size);
      at += size;
    } else {
      lucl_escape_byte(byte, luaL_prepbuffsize(&buffer, 4));
      luaL_addsize(&buffer, 4);
      at++;
    }
  }
  luaL_pushresult(&buffer);
  return 1;
}

void lucl_open_escape(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"escape_bytes", escape_bytes}, {"unescape_bytes", unescape_bytes}, {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}

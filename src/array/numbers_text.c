/* An array's numbers as lines of text, and back: the inner loops of CSV. Call these in the C locale. */
#include "array.h"

#include <errno.h>
#include <stdio.h>

enum { LONGEST_NUMBER = 400 };

/* As strtod, but quick for a number like -12.375. A double holds its digits and its power of ten exactly, so the one
   division rounds as strtod does. */
static double read_real(const char *number, char **end) {
  const char *at = number + (*number == '-'), *first = at;
  uint64_t digits = 0, scale = 1;
  for (; *at >= '0' && *at <= '9'; at++) digits = digits * 10 + (uint64_t)(*at - '0');
  if (*at == '.' && at > first)
    for (at++; *at >= '0' && *at <= '9'; at++, scale *= 10) digits = digits * 10 + (uint64_t)(*at - '0');
  if (*at || at == first || at - first > 19 || digits >> 53) return strtod(number, end);
  *end = (char *)at;
  return (*number == '-' ? -(double)digits : (double)digits) / (double)scale;
}

/* Stores a plain decimal number, NaN or an infinity, if it fits. An integer type takes 2.0 and 2e3 while they are
 * exact. */
static bool store(const char *number, lucl_scalar scalar, void *data, size_t i) {
  char *end = NULL;
  errno = 0;
  if (scalar < LUCL_HALF) {
    bool is_wide = scalar == LUCL_ULONG && *number != '-';
    lua_Integer value = is_wide ? (lua_Integer)strtoull(number, &end, 10) : strtoll(number, &end, 10);
    if (*end) {
      double real = read_real(number, &end);
      if (!(fabs(real) < 0x1p53) || real != trunc(real)) return false;
      value = (lua_Integer)real;
    }
    lucl_range range = lucl_integer_ranges[scalar];
    lucl_set_integer(scalar, data, i, value);
    return !*end && !errno &&
           (is_wide || (value >= (scalar == LUCL_ULONG ? 0 : range.least) && value <= range.greatest));
  }
  double value = read_real(number, &end);
  lucl_set_real(scalar, data, i, value);
  return !*end && lucl_real_fits(scalar, value) && !(errno && isinf(value));
}

typedef struct {
  char separator, decimal; /* a space stands for any run of blanks */
  const char *wanted;      /* "1" or "0" for each column */
  lucl_scalar scalar;
  void *data;
  size_t count; /* of the numbers in whole lines */
} reader;

static const char *skip_blanks(const char *at, char separator) {
  while ((*at == ' ' || *at == '\t') && (*at != separator || separator == ' ')) at++;
  return at;
}

/* Stores the cell as number `i`. Returns its end, or NULL unless it is a plain number, with or without quotes. */
static const char *read_cell(const reader *self, const char *at, size_t i) {
  char number[LONGEST_NUMBER + 1];
  size_t length = 0;
  bool is_quoted = *at == '"';
  for (at += is_quoted; length < LONGEST_NUMBER; at++) {
    bool is_letter = (*at | ' ') >= 'a' && (*at | ' ') <= 'z' && (*at | ' ') != 'x';
    if (!((*at >= '0' && *at <= '9') || *at == self->decimal || *at == '-' || *at == '+' || is_letter)) break;
    number[length++] = (char)(*at == self->decimal ? '.' : *at);
  }
  number[length] = '\0';
  bool is_whole = length && length < LONGEST_NUMBER && (!is_quoted || *at == '"');
  return is_whole && store(number, self->scalar, self->data, i) ? at + is_quoted : NULL;
}

/* Returns the start of the next line, or NULL where this one is not plain. */
static const char *read_line(reader *self, const char *at) {
  const char stops[] = {self->separator, '"', '#', '\n', '\t', '\0'};
  size_t count = self->count;
  for (const char *wanted = self->wanted; *wanted; wanted++) {
    at = skip_blanks(at, self->separator);
    const char *end = *wanted == '1' ? read_cell(self, at, count++) : at + strcspn(at, stops);
    if (!end) return NULL;
    at = skip_blanks(end, self->separator);
    if (self->separator != ' ' && *at == self->separator)
      at++;
    else if (wanted[1] && (self->separator != ' ' || at == end))
      return NULL;
  }
  while (*at == self->separator) at++;
  if (*at != '\n') return NULL;
  self->count = count;
  return at + 1;
}

/* core.read_numbers(array, count, text, position, separator .. decimal .. wanted) -> count, position */
static int read_numbers(lua_State *L) {
  const lucl_array *array = lucl_check_numeric(L, 1, "read_numbers");
  size_t size = 0, form_size = 0, position = lucl_check_size(L, 4, 1, "the position");
  const char *text = luaL_checklstring(L, 3, &size), *form = luaL_checklstring(L, 5, &form_size);
  luaL_argcheck(L, position <= size + 1 && form_size > 2 && form[0] && strchr(form + 2, '1'), 4, "out of range");
  size_t count = lucl_check_size(L, 2, 0, "the count"), columns = 0;
  reader self = {form[0], form[1], form + 2, array->type->scalar, lucl_array_data(L, array), count};
  for (const char *wanted = self.wanted; *wanted; wanted++) columns += *wanted == '1';
  const char *at = text + position - 1, *next = NULL;
  while (self.count + columns <= array->count && (next = read_line(&self, at))) at = next;
  lua_pushinteger(L, (lua_Integer)self.count);
  lua_pushinteger(L, at - text + 1);
  return 2;
}

/* With the fewest digits that read back the same, of three counts. */
static void write_number(FILE *file, lucl_scalar scalar, const void *data, size_t i) {
  char number[32];
  double value = lucl_get_real(scalar, data, i), again = 0;
  if (scalar < LUCL_HALF || (fabs(value) < 1e15 && value == trunc(value) && value != 0)) {
    lua_Integer whole = scalar < LUCL_HALF ? lucl_get_integer(scalar, data, i) : (lua_Integer)value;
    fprintf(file, scalar == LUCL_ULONG ? "%llu" : "%lld", whole);
    return;
  }
  int most = scalar == LUCL_DOUBLE ? 17 : scalar == LUCL_FLOAT ? 9 : 5;
  for (int digits = most - 2;; digits++) {
    snprintf(number, sizeof number, "%.*g", digits, isnan(value) ? NAN : value);
    if (digits == most || (store(number, scalar, &again, 0) && lucl_get_real(scalar, &again, 0) == value)) break;
  }
  fputs(number, file);
}

/* core.write_numbers(file, array, columns, separator) -> true, or fail and a reason */
static int write_numbers(lua_State *L) {
  const luaL_Stream *file = luaL_checkudata(L, 1, LUA_FILEHANDLE);
  const lucl_array *array = lucl_check_numeric(L, 2, "write_numbers");
  size_t columns = lucl_check_size(L, 3, 1, "the columns"), written = 0;
  const char *separator = luaL_checkstring(L, 4);
  if (!file->closef) lucl_error(L, "this file is closed");
  const char *data = lucl_array_contents(L, array);
  for (size_t element = 0; element < array->count && !ferror(file->f); element++)
    for (size_t i = 0; i < array->type->count; i++) {
      write_number(file->f, array->type->scalar, data + element * array->type->size, i);
      putc(++written % columns ? *separator : '\n', file->f);
    }
  return luaL_fileresult(L, !ferror(file->f), NULL);
}

void lucl_open_numbers_text(lua_State *L) {
  lucl_set_function_field(L, "read_numbers", read_numbers);
  lucl_set_function_field(L, "write_numbers", write_numbers);
}

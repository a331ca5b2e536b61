/* Samplers. */
#include "memory.h"

typedef struct {
  lucl_object object;
  cl_sampler handle;
  cl_context context;
  bool normalized;
  cl_addressing_mode addressing;
  cl_filter_mode filter;
} lucl_sampler;

static const lucl_class sampler_class;

static const lucl_enum addressing_modes[] = {
    LUCL_NAME(CL_ADDRESS_, NONE),   LUCL_NAME(CL_ADDRESS_, CLAMP),           LUCL_NAME(CL_ADDRESS_, CLAMP_TO_EDGE),
    LUCL_NAME(CL_ADDRESS_, REPEAT), LUCL_NAME(CL_ADDRESS_, MIRRORED_REPEAT), {NULL, 0}};
static const lucl_enum filter_modes[] = {LUCL_NAME(CL_FILTER_, NEAREST), LUCL_NAME(CL_FILTER_, LINEAR), {NULL, 0}};

/* q:sampler([{normalized_coords, addressing_mode, filter_mode}]) -> sampler */
static int new_sampler(lua_State *L) {
  static const char *const keys[] = {"normalized_coords", "addressing_mode", "filter_mode", NULL};
  const lucl_stream *stream = lucl_check_stream(L, 1);
  int options = lucl_options(L, 2, keys, "sampler");
  lucl_need_images(L, stream->device, "clCreateSampler");
  lucl_sampler *sampler = lucl_new(L, &sampler_class, 0);
  sampler->context = stream->context;
  sampler->normalized = lucl_option_boolean(L, options, "normalized_coords", false);
  sampler->addressing = lucl_option_enum(L, options, "addressing_mode", addressing_modes, CL_ADDRESS_CLAMP);
  sampler->filter = lucl_option_enum(L, options, "filter_mode", filter_modes, CL_FILTER_NEAREST);
  bool repeats = sampler->addressing == CL_ADDRESS_REPEAT || sampler->addressing == CL_ADDRESS_MIRRORED_REPEAT;
  if (repeats && !sampler->normalized) lucl_error(L, "a sampler that repeats needs normalized_coords = true");
  cl_int code = CL_SUCCESS;
  sampler->handle = clCreateSampler(stream->context, sampler->normalized, sampler->addressing, sampler->filter, &code);
  lucl_check_code(L, code, "clCreateSampler");
  return 1;
}

static void bind(lua_State *L, lucl_object *object, lucl_binding *binding) {
  const lucl_sampler *sampler = (lucl_sampler *)object;
  lucl_check_parameter(L, binding, LUCL_SAMPLER, sampler->context);
  lucl_set_argument(L, binding, sizeof sampler->handle, &sampler->handle);
}

static void release(lucl_object *object) {
  const lucl_sampler *sampler = (lucl_sampler *)object;
  if (sampler->handle) clReleaseSampler(sampler->handle);
}

static cl_int query(lucl_object *object, cl_uint id, size_t size, void *value, size_t *needed) {
  return clGetSamplerInfo(((lucl_sampler *)object)->handle, id, size, value, needed);
}

static int to_text(lua_State *L) {
  const lucl_sampler *sampler = lucl_check(L, 1, &sampler_class);
  lucl_push_enum(L, filter_modes, sampler->filter);
  lucl_push_enum(L, addressing_modes, sampler->addressing);
  lua_pushfstring(L, "sampler %s, %s, %s coordinates", lua_tostring(L, -2), lua_tostring(L, -1),
                  sampler->normalized ? "normalized" : "pixel");
  return 1;
}

static const lucl_class sampler_class = {
    .name = "sampler",
    .size = sizeof(lucl_sampler),
    .user_values = 1,
    .metamethods = (const luaL_Reg[]){{"__tostring", to_text}, {NULL, NULL}},
    .rows = (const lucl_info_row[]){LUCL_ROW(CL_SAMPLER_, NORMALIZED_COORDS, BOOLEAN),
                                    LUCL_NAMED_ROW(CL_SAMPLER_, ADDRESSING_MODE, ENUM, addressing_modes),
                                    LUCL_NAMED_ROW(CL_SAMPLER_, FILTER_MODE, ENUM, filter_modes),
                                    LUCL_ROW(CL_SAMPLER_, REFERENCE_COUNT, NUMBER),
                                    {0}},
    .query = query,
    .release = release,
    .bind = bind,
};

void lucl_open_samplers(lua_State *L) {
  lucl_register(L, &sampler_class);
  lucl_add_methods(L, &lucl_queue_class, (const luaL_Reg[]){{"sampler", new_sampler}, {NULL, NULL}});
}

---@meta
-- Buffers, images, shared virtual memory and transfers.

---@class lucl.Queue
local Queue = {}

---@class lucl.Kernel
local Kernel = {}

---@class lucl
local cl = {}

---@alias lucl.Access "read_write"|"read_only"|"write_only"

---@class lucl.Buffer: lucl.Resource, lucl.Queried
---@field type lucl.ElementType
---@field access lucl.Access
---@field shape integer[]?
---@field flags string[]
---@field map_count integer
---@field offset integer
---@field reference_count integer
---@field size integer
---@field uses_svm_pointer boolean
---@operator len: integer
local Buffer = {}

---The same memory with a shape.
---@param shape integer[] slowest axis first
---@return lucl.Buffer
function Buffer:reshape(shape) end

---The same memory as another type.
---@param type lucl.ElementType
---@return lucl.Buffer
function Buffer:view(type) end

---@param first integer
---@param count integer?
---@param options { access: lucl.Access? }?
---@return lucl.Buffer
function Buffer:sub(first, count, options) end

---@alias lucl.BufferOptions { access: lucl.Access?, zero_copy: boolean? }

---@param type lucl.ElementType
---@param contents integer|any[] a count of zeros, or the elements
---@param options lucl.BufferOptions?
---@return lucl.Buffer
---@overload fun(self: lucl.Queue, array: lucl.Array, options: lucl.BufferOptions?): lucl.Buffer
function Queue:buffer(type, contents, options) end

---An array in page-locked memory.
---@param type lucl.ElementType
---@param contents integer|any[]
---@return lucl.Array
function Queue:pinned(type, contents) end

---@alias lucl.Memory lucl.Buffer|lucl.Image|lucl.Shared

---@param from lucl.Memory
---@param options table? into, first, count, wait, after
---@return lucl.Array
---@return lucl.Event
function Queue:read(from, options) end

---@param to lucl.Memory
---@param data lucl.Array|any[]
---@param options table? first, wait, after
---@return lucl.Event
function Queue:write(to, data, options) end

---@param to lucl.Memory
---@param from lucl.Memory
---@param options table? first, from_first, count, after
---@return lucl.Event
function Queue:copy(to, from, options) end

---@param to lucl.Memory
---@param value number|table
---@param options table? first, count, after
---@return lucl.Event
function Queue:fill(to, value, options) end

---@alias lucl.ImageKind "1d"|"1d_buffer"|"1d_array"|"2d"|"2d_array"|"3d"
---@alias lucl.Sizes integer|integer[] along x, y and z
---@alias lucl.Shared lucl.Svm|lucl.Array coarse-grained, or fine-grained

---@class lucl.Image: lucl.Resource, lucl.Queried
---@field kind lucl.ImageKind
---@field order string
---@field channel string
---@field access string
---@field type string of a pixel on the host
---@field size integer bytes
---@field width integer
---@field height integer
---@field depth integer
---@field array_size integer
---@field element_size integer
---@field row_pitch integer
---@field slice_pitch integer
---@field num_mip_levels integer
---@field num_samples integer
---@field map_count integer
---@field reference_count integer
---@operator len: integer

---@class lucl.SamplerOptions
---@field normalized_coords? boolean
---@field addressing_mode? "clamp"|"clamp_to_edge"|"none"|"repeat"|"mirrored_repeat"
---@field filter_mode? "nearest"|"linear"

---@class lucl.ImageSampler: lucl.SamplerOptions, lucl.Resource, lucl.Queried
---@field reference_count integer

---@class lucl.Pipe: lucl.Queried
---@field type any
---@field packet_size integer
---@field max_packets integer
---@field release fun(self: lucl.Pipe)
---@operator len: integer

---Coarse-grained shared virtual memory.
---@class lucl.Svm
---@field type any
---@field size integer bytes
---@field slice fun(self: lucl.Svm, first: integer, count: integer?): lucl.Svm
---@field release fun(self: lucl.Svm)
---@operator len: integer

---@class lucl.ImageOptions
---@field width? integer
---@field height? integer
---@field depth? integer
---@field array_size? integer
---@field order? string
---@field channel? string
---@field access? "read_write"|"read_only"|"write_only"
---@field pitch? integer pixels between the rows of a 2d image over a buffer

---Origins count from 1. A pitch is the elements between rows, or `{row, slice}`.
---@class lucl.RectangleOptions
---@field region lucl.Sizes
---@field origin? lucl.Sizes
---@field pitch? lucl.Sizes
---@field host_origin? lucl.Sizes
---@field host_pitch? lucl.Sizes
---@field from_origin? lucl.Sizes
---@field from_pitch? lucl.Sizes
---@field into? lucl.Array
---@field wait? boolean
---@field after? lucl.Event[]

---@class lucl.MapOptions
---@field mode? "read_write"|"read"|"write"|"overwrite"
---@field first? integer
---@field count? integer
---@field origin? lucl.Sizes
---@field region? lucl.Sizes
---@field after? lucl.Event[]

---@class lucl.SvmOptions
---@field grain? "coarse"|"fine"
---@field atomics? boolean

---@param data lucl.Array|lucl.Buffer|table copied, but for a buffer, whose memory is shared
---@param options lucl.ImageOptions?
---@return lucl.Image
---@overload fun(self: lucl.Queue, options: lucl.ImageOptions): lucl.Image
function Queue:image(data, options) end

---@param options { kind: lucl.ImageKind?, access: string? }?
---@return { order: string, channel: string, type: string }[]
function Queue:image_formats(options) end

---@param options lucl.SamplerOptions?
---@return lucl.ImageSampler
function Queue:sampler(options) end

---@param buffer lucl.Buffer
---@param options lucl.RectangleOptions
---@return lucl.Array, lucl.Event
function Queue:read_rect(buffer, options) end

---@param buffer lucl.Buffer
---@param data lucl.Array|table
---@param options lucl.RectangleOptions
---@return lucl.Event
function Queue:write_rect(buffer, data, options) end

---@param to lucl.Buffer
---@param from lucl.Buffer
---@param options lucl.RectangleOptions
---@return lucl.Event
function Queue:copy_rect(to, from, options) end

---Waits. The array of an image has `row_pitch` and `slice_pitch`, in pixels.
---@param memory lucl.Buffer|lucl.Image|lucl.Svm
---@param options lucl.MapOptions?
---@return lucl.Array, lucl.Event
function Queue:map(memory, options) end

---@param array lucl.Array from `map`
---@param options { after: lucl.Event[]? }?
---@return lucl.Event
function Queue:unmap(array, options) end

---@param memory lucl.Buffer|lucl.Image|lucl.Shared|table one, or a list
---@param options { to: "device"|"host"|nil, discard: boolean?, after: lucl.Event[]? }?
---@return lucl.Event
function Queue:migrate(memory, options) end

---@param type any
---@param contents integer|table a count of zeros, or the elements
---@param options lucl.SvmOptions?
---@return lucl.Shared
---@overload fun(self: lucl.Queue, array: lucl.Array, options: lucl.SvmOptions?): lucl.Shared
function Queue:svm(type, contents, options) end

---@param type any of a packet
---@param capacity integer
---@return lucl.Pipe
function Queue:pipe(type, capacity) end

---Names the shared memory that the kernel reaches only through stored pointers.
---@param list lucl.Shared[]
function Kernel:use_svm(list) end

---@param shared lucl.Shared
---@param index integer?
---@return integer
function cl.address(shared, index) end

---@class lucl.core
local core = {}

---@param buffer lucl.Buffer
---@return lucl.Context context a new wrapper
function core.context_of(buffer) end

---Whether two arrays, buffers, images or svms share memory. Any other value shares none.
---@param a any
---@param b any
---@return boolean
function core.overlaps(a, b) end

---Where memory starts, in bytes. Only the difference between two that overlap has a meaning.
---@param memory lucl.Memory
---@return integer
function core.start_of(memory) end

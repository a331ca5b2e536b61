---@meta
-- Platforms, devices and contexts. An info query that the driver does not know reads as nil.

---@class lucl
local cl = {}

---@class lucl.core
local core = {}

---@class lucl.Platform: lucl.Queried
---@field devices lucl.Device[]
---@field extensions string[]
---@field extensions_with_version lucl.NameVersion[]
---@field host_timer_resolution integer
---@field icd_suffix_khr string
---@field name string
---@field numeric_version string
---@field profile string
---@field vendor string
---@field version string

---@class lucl.Device: lucl.Queried
---@field type "gpu"|"cpu"|"accelerator"|"custom"
---@field platform lucl.Platform
---@field index integer? in cl.devices()
---@field parent_device lucl.Device?
---@field address_bits integer
---@field atomic_fence_capabilities string[]
---@field atomic_memory_capabilities string[]
---@field available boolean
---@field board_name_amd string
---@field built_in_kernels string[]
---@field built_in_kernels_with_version lucl.NameVersion[]
---@field compiler_available boolean
---@field compute_capability_major_nv integer
---@field compute_capability_minor_nv integer
---@field device_enqueue_capabilities string[]
---@field double_fp_config string[]
---@field driver_version string
---@field endian_little boolean
---@field error_correction_support boolean
---@field execution_capabilities string[]
---@field extensions string[]
---@field extensions_with_version lucl.NameVersion[]
---@field generic_address_space_support boolean
---@field gfxip_major_amd integer
---@field gfxip_minor_amd integer
---@field global_free_memory_amd integer[]
---@field global_mem_cache_size integer
---@field global_mem_cache_type string
---@field global_mem_cacheline_size integer
---@field global_mem_channel_banks_amd integer
---@field global_mem_channels_amd integer
---@field global_mem_size integer
---@field global_variable_preferred_total_size integer
---@field gpu_overlap_nv boolean
---@field half_fp_config string[]
---@field host_unified_memory boolean
---@field id_intel integer
---@field il_version string
---@field ils_with_version lucl.NameVersion[]
---@field image2d_max_height integer
---@field image2d_max_width integer
---@field image3d_max_depth integer
---@field image3d_max_height integer
---@field image3d_max_width integer
---@field image_base_address_alignment integer
---@field image_max_array_size integer
---@field image_max_buffer_size integer
---@field image_pitch_alignment integer
---@field image_support boolean
---@field integrated_memory_nv boolean
---@field ip_version_intel integer
---@field kernel_exec_timeout_nv boolean
---@field latest_conformance_version_passed string
---@field linker_available boolean
---@field local_mem_banks_amd integer
---@field local_mem_size integer
---@field local_mem_size_per_compute_unit_amd integer
---@field local_mem_type string
---@field max_clock_frequency integer
---@field max_compute_units integer
---@field max_constant_args integer
---@field max_constant_buffer_size integer
---@field max_global_variable_size integer
---@field max_mem_alloc_size integer
---@field max_num_sub_groups integer
---@field max_on_device_events integer
---@field max_on_device_queues integer
---@field max_parameter_size integer
---@field max_pipe_args integer
---@field max_read_image_args integer
---@field max_read_write_image_args integer
---@field max_samplers integer
---@field max_work_group_size integer
---@field max_work_item_dimensions integer
---@field max_work_item_sizes integer[]
---@field max_write_image_args integer
---@field mem_base_addr_align integer
---@field min_data_type_align_size integer
---@field name string
---@field native_vector_width_char integer
---@field native_vector_width_double integer
---@field native_vector_width_float integer
---@field native_vector_width_half integer
---@field native_vector_width_int integer
---@field native_vector_width_long integer
---@field native_vector_width_short integer
---@field non_uniform_work_group_support boolean
---@field num_eus_per_sub_slice_intel integer
---@field num_slices_intel integer
---@field num_sub_slices_per_slice_intel integer
---@field num_threads_per_eu_intel integer
---@field numeric_version string
---@field opencl_c_all_versions lucl.NameVersion[]
---@field opencl_c_features lucl.NameVersion[]
---@field opencl_c_version string
---@field partition_affinity_domain string[]
---@field partition_max_sub_devices integer
---@field partition_properties string[]
---@field partition_type string[]
---@field pipe_max_active_reservations integer
---@field pipe_max_packet_size integer
---@field pipe_support boolean
---@field preferred_global_atomic_alignment integer
---@field preferred_interop_user_sync boolean
---@field preferred_local_atomic_alignment integer
---@field preferred_platform_atomic_alignment integer
---@field preferred_vector_width_char integer
---@field preferred_vector_width_double integer
---@field preferred_vector_width_float integer
---@field preferred_vector_width_half integer
---@field preferred_vector_width_int integer
---@field preferred_vector_width_long integer
---@field preferred_vector_width_short integer
---@field preferred_work_group_size_multiple integer
---@field printf_buffer_size integer
---@field profile string
---@field profiling_timer_offset_amd integer
---@field profiling_timer_resolution integer
---@field queue_on_device_max_size integer
---@field queue_on_device_preferred_size integer
---@field queue_on_device_properties string[]
---@field queue_on_host_properties string[]
---@field queue_properties string[]
---@field reference_count integer
---@field registers_per_block_nv integer
---@field simd_instruction_width_amd integer
---@field simd_per_compute_unit_amd integer
---@field simd_width_amd integer
---@field single_fp_config string[]
---@field sub_group_independent_forward_progress boolean
---@field sub_group_sizes_intel integer[]
---@field svm_capabilities string[]
---@field uuid_khr string
---@field vendor string
---@field vendor_id integer
---@field version string
---@field warp_size_nv integer
---@field wavefront_width_amd integer
---@field work_group_collective_functions_support boolean
local Device = {}

---@param extension string
---@return boolean
function Device:has(extension) end

---@class lucl.Context: lucl.Resource, lucl.Queried
---@field devices lucl.Device[]
---@field num_devices integer
---@field properties integer[]
---@field reference_count integer

---@return lucl.Platform[]
function cl.platforms() end

---Each quirk of src/device/quirks.h, by its name.
---@param device lucl.Device
---@return table<string, any> quirks booleans, and the list `option_variables`
function core.quirks(device) end

---@param devices lucl.Device[]
---@return lucl.Context
function core.new_context(devices) end

---@param options { equally: integer?, by_counts: integer[]?, by_affinity_domain: string? }
---@return lucl.Device[]
function Device:partition(options) end

---@alias lucl.NameVersion { name: string, version: string }

-- The SPIR-V 1.0 of: kernel void scale(global float *y, float a) { y[get_global_id(0)] *= a; }
-- With `integers`, of the same with int or uint, which SPIR-V does not tell apart.
return function(integers)
  local ids, count = {}, 0
  local id = setmetatable(ids, {
    __index = function(_, name)
      count = count + 1
      ids[name] = count
      return count
    end,
  })
  local ADDRESSES, KERNEL, INT64, PHYSICAL64, OPENCL, INPUT, GLOBAL, BUILT_IN, GLOBAL_ID = 4, 6, 11, 2, 2, 1, 5, 11, 28
  local instructions = {
    { 17, ADDRESSES }, -- OpCapability
    { 17, KERNEL },
    { 17, INT64 },
    { 14, PHYSICAL64, OPENCL }, -- OpMemoryModel
    { 15, KERNEL, id.scale, "scale", id.global_id }, -- OpEntryPoint
    { 5, id.y, "y" }, -- OpName
    { 5, id.a, "a" },
    { 71, id.global_id, BUILT_IN, GLOBAL_ID }, -- OpDecorate
    { 19, id.void }, -- OpTypeVoid
    { 21, id.ulong, 64, 0 }, -- OpTypeInt
    integers and { 21, id.number, 32, 0 } or { 22, id.number, 32 }, -- OpTypeInt or OpTypeFloat
    { 23, id.ulong3, id.ulong, 3 }, -- OpTypeVector
    { 32, id.input_pointer, INPUT, id.ulong3 }, -- OpTypePointer
    { 32, id.number_pointer, GLOBAL, id.number },
    { 33, id.signature, id.void, id.number_pointer, id.number }, -- OpTypeFunction
    { 59, id.input_pointer, id.global_id, INPUT }, -- OpVariable
    { 54, id.void, id.scale, 0, id.signature }, -- OpFunction
    { 55, id.number_pointer, id.y }, -- OpFunctionParameter
    { 55, id.number, id.a },
    { 248, id.entry }, -- OpLabel
    { 61, id.ulong3, id.place, id.global_id }, -- OpLoad
    { 81, id.ulong, id.x, id.place, 0 }, -- OpCompositeExtract
    { 70, id.number_pointer, id.element, id.y, id.x }, -- OpInBoundsPtrAccessChain
    { 61, id.number, id.old, id.element }, -- OpLoad
    { integers and 132 or 133, id.number, id.new, id.old, id.a }, -- OpIMul or OpFMul
    { 62, id.element, id.new }, -- OpStore
    { 253 }, -- OpReturn
    { 56 }, -- OpFunctionEnd
  }
  local module = string.pack("<I4I4I4I4I4", 0x07230203, 0x10000, 0, count + 1, 0)
  for _, instruction in ipairs(instructions) do
    local operands = ""
    for _, operand in ipairs { table.unpack(instruction, 2) } do
      operands = operands .. string.pack(type(operand) == "string" and "!4zXi4" or "<I4", operand)
    end
    module = module .. string.pack("<I2I2", instruction[1], #operands // 4 + 1) .. operands
  end
  return module
end

---@meta

---@class lucl.core
local core = {}

--- A walk over a space. Every list goes by level, or by the order in which the tests run.
---@class lucl.WalkPlan
---@field names string[]
---@field levels table<string, integer>
---@field values lucl.Value[][]
---@field sizes integer[]
---@field strides integer[]
---@field tests function[]
---@field depths integer[] the level down to which each test always reads
---@field point lucl.Point holds the current combination
---@field watched lucl.Point its metatable gets an `__index` that reads `point`
---@field guarded? boolean tests see only an empty `watched`, so that every write reaches its `__newindex`
---@field on_error fun(problem: any, counts: boolean) must raise when the error counts
---@field max_points integer
---@field max_calls integer

---@param plan lucl.WalkPlan
---@return string? codes of the valid points in rising order, 8 bytes each
---@return "points"|"calls"|nil limit the one that was passed
function core.walk_space(plan) end

--- A coordinate for each value of one parameter. With g the gap between two points' coordinates, up to 1, their
--- distance in it is `0.1 + 0.3 * g + 0.6 * g * g`, or 0 with no gap: near values are much alike, but never the same.
---@class lucl.Feature
---@field stride integer the parameter's, in codes
---@field prior number? what a coordinate of 1 adds to the mean that is expected before any result
---@field [integer] number

---@class lucl.ModelShape
---@field features lucl.Feature[]
---@field max_rows integer
---@field max_candidates integer
---@field weight number
---@field detail number from 0 to 1
---@field noise number

--- A Gaussian process. Its candidates are numbered in the order included.
---@class lucl.Model
local Model = {}

--- The covariance of two points is `(1 - detail) * exp(-d) + detail * exp(-16 * d)`, where `d` is `weight` times the
--- sum of their distances in all features.
---@param shape lucl.ModelShape
---@return lucl.Model
function core.new_model(shape) end

---@param codes integer[]
function Model:include(codes) end

--- Makes a candidate one of the points that the process is conditioned on.
---@param candidate integer
function Model:add_row(candidate) end

---@param targets (number|false)[] for each row, around 0 and higher for better; false while it is pending
---@param optimism number a factor on every standard deviation
function Model:fit(targets, optimism) end

--- Of the candidates from `first` on that are not rows, the one with the highest expected improvement.
---@param first integer
---@return integer? candidate
---@return number improvement
function Model:pick(first) end

--- Forgets all candidates and rows.
function Model:clear() end

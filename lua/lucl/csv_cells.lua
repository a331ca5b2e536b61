-- Splits CSV into cells, and reads numbers as spreadsheets spell them.
local csv_cells = {}

---@param text string
---@param position integer just after the opening quote
---@return string? cell none where the quote is never closed
---@return integer position just after the closing quote
local function quoted(text, position)
  local stop = text:find('"', position, true)
  while stop and text:byte(stop + 1) == 34 do
    stop = text:find('"', stop + 2, true)
  end
  if not stop then return nil, position end
  return text:sub(position, stop - 1):gsub('""', '"'), stop + 1
end

---@param text string
---@return string
function csv_cells.trim(text)
  local first = text:find "%S"
  return first and text:match(".*%S", first) or ""
end

---Gives each record's first line number and its cells; or no cells where a quote is never closed. Blanks around an
---unquoted cell are dropped.
---@param text string with "\n" for every line's end
---@param separator string one character; a space stands for any run of blanks
---@param start integer? the first byte to read
---@return fun(): integer?, string[]?, integer?, integer? records also the next byte, and the lines read so far
function csv_cells.records(text, separator, start)
  local position, line = start or 1, 1
  local plain = separator == " " and "^([^\n \t]*)()" or "^([^\n" .. separator .. "]*)()"
  return function()
    if position > #text then return nil end
    local cells, first = {}, line
    repeat
      local inside, rest
      position = text:match(separator == "\t" and "^ *()" or "^[ \t]*()", position)
      if text:byte(position) == 34 then
        inside, position = quoted(text, position + 1)
        if not inside then
          position = #text + 1
          return first, nil
        end
        line = line + select(2, inside:gsub("\n", ""))
      end
      rest, position = text:match(plain, position)
      cells[#cells + 1], position = (inside or "") .. csv_cells.trim(rest), position + 1
    until position > #text + 1 or text:byte(position - 1) == 10
    line = line + 1
    return first, cells, position, line - 1
  end
end

local GROUPING = { " ", "\u{A0}", "\u{202F}", "'", "\u{2019}" }

---The digits of "1,234,567", if they are in threes.
---@param whole string
---@param mark string
---@return string?
local function ungrouped(whole, mark)
  local head, rest = whole:match "^([1-9]%d?%d?)(%D.*)"
  if not head then return nil end
  local group = mark:gsub("%p", "%%%0") .. "%d%d%d"
  return rest:gsub(group, "") == "" and whole:gsub("%D", "") or nil
end

---A decimal number, whose thousands may be marked, as C spells it.
---@param cell string
---@param decimal "."|","
---@return string?
function csv_cells.plain(cell, decimal)
  if #cell > 64 then return nil end
  cell = cell:gsub("^\u{2212}", "-")
  local sign, whole, fraction, exponent =
    cell:match(decimal == "." and "^([-+]?)([^.eE]*)(%.?%d*)(.*)" or "^([-+]?)([^,eE]*)(,?%d*)(.*)")
  if exponent ~= "" and not exponent:find "^[eE][-+]?%d+$" then return nil end
  if whole:find "%D" then
    local digits = ungrouped(whole, decimal == "." and "," or ".")
    for _, mark in ipairs(GROUPING) do
      digits = digits or ungrouped(whole, mark)
    end
    if not digits then return nil end
    whole = digits
  end
  return (whole .. fraction):find "%d" and sign .. whole .. fraction:gsub(",", ".") .. exponent or nil
end

---@param cell string
---@return string? cell if it is NaN or an infinity
function csv_cells.special(cell)
  local word = cell:lower():match "^[-+]?(%a+)$"
  return (word == "nan" or word == "inf" or word == "infinity") and cell or nil
end

---@param cell string
---@param decimal "."|","
---@return number? number if it is finite
function csv_cells.number(cell, decimal)
  local number = tonumber(csv_cells.plain(cell, decimal) or "")
  return number and math.abs(number) < math.huge and number or nil
end

---The decimal mark, from the first cell that can be read in one way only. Where all are like 1.234, that is believed
---only if it is what files with this separator use.
---@param separator string
---@param each_cell fun(is_decided: fun(cell: string): boolean) offers cells until it is told true
---@return "."|","|nil mark
---@return string? cell that leaves the mark in doubt
function csv_cells.decimal(separator, each_cell)
  local usual, mark, doubt = separator == ";" and "," or ".", nil, nil
  each_cell(function(cell)
    local with_point, with_comma = csv_cells.number(cell, "."), csv_cells.number(cell, ",")
    if (with_point == nil) ~= (with_comma == nil) then mark = with_point and "." or "," end
    if with_point ~= with_comma and not cell:find(usual, 1, true) then doubt = doubt or cell end
    return mark ~= nil
  end)
  return mark or not doubt and usual or nil, doubt
end

return csv_cells

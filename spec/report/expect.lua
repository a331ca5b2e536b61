-- Assertions on a report's text.
local expect = {}

function expect.holds(text, ...)
  for _, part in ipairs { ... } do
    assert(text:find(part, 1, true), ("expected %q in:\n%s"):format(part, text))
  end
end

function expect.lacks(text, part)
  assert(not text:find(part, 1, true), ("expected no %q in:\n%s"):format(part, text))
end

-- Runs of blanks become one, so that a spec need not know the columns' widths.
function expect.squeezed(text)
  return (text:gsub(" +", " "))
end

return expect

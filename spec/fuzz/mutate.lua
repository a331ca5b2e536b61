-- Seeded damage to sample inputs. LUCL_FUZZ multiplies the number of cases.
local mutate = {}
local random = math.random

function mutate.pick(list)
  return list[random(#list)]
end
local pick = mutate.pick

local ODD = { "\0", "\n", "\r", "\\", "\\\n", '"', "'", "%", "\255", "\239\187\191", " ", "0", ("9"):rep(25), "-1" }

-- One to four edits. `words` are what the reader under test gives a meaning to.
function mutate.text(samples, words)
  local text = pick(samples)
  for _ = 1, random(4) do
    local from = random(#text + 1)
    local to, other = from + pick { 0, 0, 1, random(8), random(80) }, pick(samples)
    local start = random(#other)
    local edits = {
      "",
      pick(words),
      pick(words):rep(random(40)),
      pick(ODD),
      string.char(random(0, 255)),
      other:sub(start, start + random(60)),
      text:sub(from, to - 1):rep(2),
    }
    text = text:sub(1, from - 1) .. pick(edits) .. (random(20) == 1 and "" or text:sub(to))
  end
  return text
end

-- Calls check(make()) for each case. A failure shows the input.
function mutate.each(cases, make, check)
  for seed = 1, cases * (os.getenv "LUCL_FUZZ" or 1) do
    math.randomseed(seed)
    local input = make()
    local ok, err = pcall(check, input)
    if not ok then error(("seed %d: %s\ninput: %q"):format(seed, err, tostring(input):sub(1, 2000)), 2) end
  end
end

-- Returns the action's result, or nil and a refusal that lucl meant: one that does not name a line of its own.
function mutate.attempt(action, ...)
  local ok, result = pcall(action, ...)
  if ok then return result end
  assert(not tostring(result):find "^[^\n]-lua/lucl/[%w_/]+%.lua:%d+: ", tostring(result))
  return nil, tostring(result)
end

return mutate
